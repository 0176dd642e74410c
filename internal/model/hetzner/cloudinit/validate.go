package cloudinit

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// reservedBytes is the room for Slipway's own parts: a host key, a login key and a few settings.
const reservedBytes = 3 << 10

// Validate returns why the user data from a spec cannot be sent together with Slipway's own, or nil. An empty
// loginUser is root.
func Validate(data, loginUser string) error {
	parts, err := splitParts(data)
	if err != nil {
		return fmt.Errorf("cloud-init could not read this user data: %w", err)
	}
	if !isRecognized(data) {
		return errors.New("cloud-init would ignore this user data; start it with the line #cloud-config, " +
			"with #! for a script, or with another of cloud-init's headers")
	}
	if !utf8.ValidString(data) || strings.ContainsRune(data, 0) {
		return errors.New("this user data is not text; save it as UTF-8")
	}
	if err := checkSize(parts); err != nil {
		return err
	}

	config, err := mergeParts(parts)
	if err != nil {
		return fmt.Errorf("cloud-init could not read this user data: %w", err)
	}
	for key := range fields(valueAt(config.root, "ssh_keys")) {
		if strings.HasPrefix(key, "ed25519_") {
			return fmt.Errorf("this user data sets ssh_keys.%s, but Slipway recognises the server by an Ed25519 host key "+
				"of its own; remove that key", key)
		}
	}
	return config.checkLogin(cmp.Or(loginUser, rootUser))
}

// isRecognized reports whether cloud-init would act on any of the data.
func isRecognized(data string) bool {
	parts, _ := splitParts(data) // A message that cannot be split has no parts.
	return slices.ContainsFunc(parts, func(p part) bool { return p.contentType() != plainType })
}

func checkSize(parts []part) error {
	const available = maxBytes - reservedBytes
	size := 0
	for _, p := range parts {
		body, _ := encodeBody(p.body)
		size += len(body)
	}
	if size > available {
		size = len(pack(joinParts(parts)))
	}
	if size > available {
		return fmt.Errorf("this user data takes %d bytes even when compressed, and Hetzner's limit of 32 KiB leaves %d "+
			"beside Slipway's own; move some of it to a task", size, available)
	}
	return nil
}

// checkLogin refuses settings with which Slipway could never log in to the new server.
func (c Config) checkLogin(loginUser string) error {
	locksOut := func(setting string) error {
		return fmt.Errorf("this user data sets %s, so Slipway could not log in as %s; remove that, or change ssh.user",
			setting, loginUser)
	}
	if loginUser == rootUser {
		if isTrue(valueAt(c.root, "disable_root")) {
			return locksOut("disable_root")
		}
		return nil
	}

	account := c.account(loginUser)
	for _, key := range []string{"system", "no_create_home", "ssh_redirect_user"} {
		if !isEmpty(valueAt(account, key)) {
			return locksOut(key + " for the login user")
		}
	}
	shell := scalarAt(account, "shell")
	if path.Base(shell) == "nologin" || path.Base(shell) == "false" {
		return locksOut("the shell " + shell + " for the login user")
	}
	return nil
}
