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
	// maxBytes is Hetzner's limit on user data.
	maxBytes = 32 << 10
	// reservedBytes is the room for Slipway's own part: a host key, a login key and a few settings.
	reservedBytes = 3 << 10

	cloudConfigHeader = "#cloud-config"
	cloudConfigType   = "text/cloud-config"
	shellScriptType   = "text/x-shellscript"

	// mergeType appends the user's lists to Slipway's, and lets none of the user's keys replace one of Slipway's.
	mergeType = "list(append)+dict(no_replace,recurse_list)+str()"
)

// Validate returns why the user data from a spec cannot be sent together with Slipway's own, or nil.
func Validate(data string) error {
	if contentType(data) == "" {
		return errors.New("cloud-init would ignore this user data; " +
			"start it with the line #cloud-config, or with #! for a script")
	}
	if !utf8.ValidString(data) || strings.ContainsRune(data, 0) {
		return errors.New("this user data is not text; save it as UTF-8")
	}

	const available = maxBytes - reservedBytes
	body, _ := encodePart(data)
	if len(body) > available {
		return fmt.Errorf("this user data takes %d bytes, and Hetzner's limit of 32 KiB leaves %d beside Slipway's own; "+
			"move some of it to a task", len(body), available)
	}

	if contentType(data) == cloudConfigType {
		return validateCloudConfig(data)
	}
	return nil
}

func validateCloudConfig(data string) error {
	var keys map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(data), &keys); err != nil {
		return fmt.Errorf("cloud-init could not read this user data: %s", text.Line(err.Error(), 200))
	}
	if _, setsHostKeys := keys["ssh_keys"]; setsHostKeys {
		return errors.New("this user data sets ssh_keys, which Slipway needs to recognise the server; remove that key")
	}
	return nil
}

// contentType returns the MIME type of user data by its first line, or "" if that is not one that Slipway accepts.
func contentType(data string) string {
	firstLine, _, _ := strings.Cut(data, "\n")
	switch {
	case strings.TrimSpace(firstLine) == cloudConfigHeader:
		return cloudConfigType
	case strings.HasPrefix(firstLine, "#!"):
		return shellScriptType
	default:
		return ""
	}
}

// encodePart leaves ASCII readable. It encodes anything else as base64, which cloud-init's mail parser cannot misread.
func encodePart(data string) (body, transferEncoding string) {
	isASCII := !strings.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxASCII })
	if isASCII {
		return data, "7bit"
	}

	// This many bytes give the 76 characters that MIME allows on a line.
	const bytesPerLine = 57
	var lines strings.Builder
	for line := range slices.Chunk([]byte(data), bytesPerLine) {
		lines.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return lines.String(), "base64"
}

// multipartMessage returns a MIME message with Slipway's cloud-config, and then the user's document.
func multipartMessage(own, extra string) string {
	// No text contains its own hash, so this boundary cannot occur in either part.
	boundary := string(digest.Of([]byte(own + extra)))

	var message strings.Builder
	fmt.Fprintf(&message, "Content-Type: multipart/mixed; boundary=%q\n", boundary)
	message.WriteString("MIME-Version: 1.0\n")
	for _, part := range []string{own, extra} {
		body, transferEncoding := encodePart(part)
		fmt.Fprintf(&message, "\n--%s\n", boundary)
		fmt.Fprintf(&message, "Content-Type: %s; charset=\"utf-8\"\n", contentType(part))
		fmt.Fprintf(&message, "Content-Transfer-Encoding: %s\n", transferEncoding)
		fmt.Fprintf(&message, "Merge-Type: %s\n\n", mergeType)
		message.WriteString(body)
	}
	fmt.Fprintf(&message, "\n--%s--\n", boundary)
	return message.String()
}
