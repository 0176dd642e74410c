package cloudinit

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

const (
	// maxBytes is Hetzner's limit.
	maxBytes = 32 << 10
	// ownBytes is the room kept for Slipway's part: a host key, a login key and a few settings.
	ownBytes = 3 << 10
	// mergeType adds the user's lists to Slipway's, and lets no key of the user's replace one of those.
	mergeType = "list(append)+dict(no_replace,recurse_list)+str()"
)

// Validate returns why a user's own user data cannot go beside Slipway's, or nil.
func Validate(data string) error {
	switch {
	case contentType(data) == "":
		return errors.New("cloud-init would ignore this user data; start it with the line #cloud-config, or with #! for a script")
	case !utf8.ValidString(data) || strings.ContainsRune(data, 0):
		return errors.New("this user data is not text; save it as UTF-8")
	}
	size := len(encode(data))
	if size > maxBytes-ownBytes {
		return fmt.Errorf("this user data takes %d bytes, and Hetzner's limit of 32 KiB leaves %d beside Slipway's own; move some of it to a task", size, maxBytes-ownBytes)
	}
	if contentType(data) == "text/cloud-config" {
		var keys map[string]yaml.Node
		if err := yaml.Unmarshal([]byte(data), &keys); err != nil {
			return fmt.Errorf("cloud-init could not read this user data: %s", text.Line(err.Error(), 200))
		}
		if _, sets := keys["ssh_keys"]; sets {
			return errors.New("this user data sets ssh_keys, which Slipway needs to recognise the server; remove that key")
		}
	}
	return nil
}

func contentType(data string) string {
	first, _, _ := strings.Cut(data, "\n")
	switch {
	case strings.TrimSpace(first) == "#cloud-config":
		return "text/cloud-config"
	case strings.HasPrefix(first, "#!"):
		return "text/x-shellscript"
	}
	return ""
}

// encode leaves ASCII readable. Anything else goes as base64, which cloud-init's mail parser cannot misread.
func encode(data string) string {
	if !strings.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxASCII }) {
		return data
	}
	var lines strings.Builder
	for line := range slices.Chunk([]byte(data), 57) {
		lines.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return lines.String()
}

// beside returns a MIME message with Slipway's cloud-config and the user's document.
func beside(own, users string) string {
	// No text can hold its own hash.
	boundary := string(digest.Of([]byte(own + users)))
	var message strings.Builder
	fmt.Fprintf(&message, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	for _, part := range []string{own, users} {
		body, encoding := encode(part), "7bit"
		if body != part {
			encoding = "base64"
		}
		fmt.Fprintf(&message, "\n--%s\nContent-Type: %s; charset=\"utf-8\"\nContent-Transfer-Encoding: %s\nMerge-Type: %s\n\n%s",
			boundary, contentType(part), encoding, mergeType, body)
	}
	return message.String() + "\n--" + boundary + "--\n"
}
