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

// Path is where a cluster's machines call.
func Path(cluster string) string { return "/v1/enroll/" + cluster }

func script(token, user string, keys []string) string {
	return fmt.Sprintf("token=%s\nuser=%s\nkeys=%s\n%s", text.ShellQuote(token), text.ShellQuote(user), text.ShellQuote(strings.Join(keys, "\n")), enrollScript)
}

// Instructions is what a machine needs to phone home. Its JSON is what scripts get.
type Instructions struct {
	URL       string    `json:"url"`
	Token     string    `json:"token"`
	Expires   time.Time `json:"expires"`
	Command   string    `json:"command"`
	CloudInit string    `json:"cloud_init"`
}

// NewInstructions takes a certificate if the machines are to trust just its key, and labels as KEY=VALUE.
func NewInstructions(url, token string, expires time.Time, pinned *x509.Certificate, labels []string) Instructions {
	target, variables := text.ShellQuote(url), ""
	if pinned != nil {
		sum := sha256.Sum256(pinned.RawSubjectPublicKeyInfo)
		target += " --insecure --pinnedpubkey sha256//" + base64.StdEncoding.EncodeToString(sum[:])
	}
	if len(labels) > 0 {
		variables = "SLIPWAY_LABELS=" + text.ShellQuote(strings.Join(labels, ",")) + " "
	}
	// The token goes by stdin, since every user of a machine can read command lines.
	command := fmt.Sprintf("{ echo 'Authorization: Bearer %s' | curl -fsS --retry 8 -H @- %s || echo exit 1; } | %ssh -s -- %[2]s", token, target, variables)
	return Instructions{URL: url, Token: token, Expires: expires, Command: command, CloudInit: "#cloud-config\nruncmd:\n  - |\n    " + command + "\n"}
}

// Write shows both forms.
func (i Instructions) Write(out io.Writer) {
	fmt.Fprintf(out, "Until %s, run this as root on a machine:\n\n%s\n\nOr give it this user data:\n\n%s", i.Expires.Format(time.RFC3339), i.Command, i.CloudInit)
}
