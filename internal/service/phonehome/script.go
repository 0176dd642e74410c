package phonehome

import (
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

//go:embed enroll.sh
var enrollScript string

// renderScript returns enroll.sh, preceded by the variables that it needs.
func renderScript(token, user string, keys []string) string {
	return "token=" + text.ShellQuote(token) + "\n" +
		"user=" + text.ShellQuote(user) + "\n" +
		"keys=" + text.ShellQuote(strings.Join(keys, "\n")) + "\n" +
		enrollScript
}

// Instructions say how a machine can phone home. Their JSON is the output of "slipway node enroll-script --json".
type Instructions struct {
	URL     string    `json:"url"`
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
	// Command is a line of shell to run as root, and CloudInit is user data that runs it.
	Command   string `json:"command"`
	CloudInit string `json:"cloud_init"`
}

// NewInstructions returns the instructions for a token. If pinned is not nil, the machine trusts only the public key of
// that certificate. Each label is KEY=VALUE.
func NewInstructions(url, token string, expires time.Time, pinned *x509.Certificate, labels []string) Instructions {
	curlArguments := text.ShellQuote(url)
	if pinned != nil {
		keyHash := sha256.Sum256(pinned.RawSubjectPublicKeyInfo)
		curlArguments += " --insecure --pinnedpubkey sha256//" + base64.StdEncoding.EncodeToString(keyHash[:])
	}
	environment := ""
	if len(labels) > 0 {
		environment = "SLIPWAY_LABELS=" + text.ShellQuote(strings.Join(labels, ",")) + " "
	}

	// The token reaches curl on stdin, since every user of a machine can read command lines.
	download := fmt.Sprintf("echo 'Authorization: Bearer %s' | curl -fsS --retry 8 -H @- %s", token, curlArguments)
	// A failed download feeds "exit 1" to the shell, so that the whole pipeline fails.
	command := fmt.Sprintf("{ %s || echo exit 1; } | %ssh -s -- %s", download, environment, curlArguments)

	return Instructions{
		URL:       url,
		Token:     token,
		Expires:   expires,
		Command:   command,
		CloudInit: "#cloud-config\nruncmd:\n  - |\n    " + command + "\n",
	}
}

// Write prints the instructions for a person.
func (i Instructions) Write(out io.Writer) {
	fmt.Fprintf(out, "Until %s, run this as root on a machine:\n\n%s\n\n", i.Expires.Format(time.RFC3339), i.Command)
	fmt.Fprintf(out, "Or give it this user data:\n\n%s", i.CloudInit)
}
