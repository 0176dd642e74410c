// Package enroll is the operator's side of enrollment, by which a machine phones home to become a server. The machine's
// side is in package phonehome.
//
// Start with CreateToken, which is slipway node enroll-script. claims.go approves and rejects the machines that wait.
package enroll

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/service/listen"
	"github.com/slipway/slipway/internal/service/phonehome"
	"github.com/slipway/slipway/internal/store/entity"
)

const maxTTL = 366 * 24 * time.Hour

// TokenOptions is the flags of slipway node enroll-script.
type TokenOptions struct {
	// URL replaces the applied spec's enrollment.url.
	URL string
	// PinFile has the certificate whose key machines trust. If it is empty, they trust their certificate authorities.
	PinFile string
	TTL     time.Duration
	// Labels are the KEY=VALUE pairs that a machine reports.
	Labels []string
	// Revoke revokes all earlier tokens.
	Revoke bool
}

// Validate returns a usage error for the mistakes that can be found without a connection.
func (o TokenOptions) Validate() error {
	if o.TTL <= 0 || o.TTL > maxTTL {
		return exit.Usagef("--ttl takes a duration of up to a year, such as 30m or 720h")
	}
	isForbidden := func(char rune) bool { return char == ',' || unicode.IsControl(char) }
	for _, label := range o.Labels {
		if !strings.Contains(label, "=") || strings.ContainsFunc(label, isForbidden) {
			return exit.Usagef("--label takes KEY=VALUE, with no comma, and %q is not that", label)
		}
	}
	return nil
}

// CreateToken creates an enrollment token, and prints the instructions with which a machine uses it.
func CreateToken(ctx context.Context, c *target.Cluster, options TokenOptions) error {
	applied, err := appliedWithEnrollment(ctx, c)
	if err != nil {
		return err
	}
	baseURL := strings.TrimRight(cmp.Or(options.URL, applied.Enrollment.URL), "/")
	if !isSafeURL(baseURL) {
		return exit.Usagef("machines need an https:// URL to call, or an http:// one on loopback; " +
			"set enrollment.url and apply, or use --url")
	}
	var pinned *x509.Certificate
	if options.PinFile != "" {
		pinned, err = readCertificate(options.PinFile)
		if err != nil {
			return exit.Usagef("--pin: %w", err)
		}
	}
	if err := checkTokenLimit(ctx, c, options.Revoke); err != nil {
		return err
	}

	secret, token := enrollment.NewToken(time.Now().Add(options.TTL), c.Console.Actor())
	amendment := enrollment.Amendment{Token: &token, RevokeTokens: options.Revoke}
	if err := entity.AmendFleet(ctx, c.Session, c.State, amendment); err != nil {
		return err
	}
	endpoint := baseURL + phonehome.Path(c.Name())
	return c.Console.Print(phonehome.NewInstructions(endpoint, secret, token.Expires, pinned, options.Labels))
}

// appliedWithEnrollment returns the applied desired state, or an error if that has no enrollment section.
func appliedWithEnrollment(ctx context.Context, c *target.Cluster) (*desired.Cluster, error) {
	applied, err := c.AppliedDesired(ctx)
	if err != nil {
		return nil, err
	}
	if applied == nil || applied.Enrollment == nil {
		return nil, fmt.Errorf(
			"cluster %s does not enroll machines; add an enrollment section to its spec, and run slipway apply", c.Name())
	}
	return applied, nil
}

// isSafeURL reports whether a token can be sent to a URL without crossing a network unencrypted.
func isSafeURL(rawURL string) bool {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" {
		return false
	}
	isLoopbackHTTP := parsed.Scheme == "http" && listen.IsLoopback(parsed.Hostname())
	return parsed.Scheme == "https" || isLoopbackHTTP
}

func checkTokenLimit(ctx context.Context, c *target.Cluster, revoke bool) error {
	registry, err := entity.Fleet(ctx, c.Session, c.State)
	if err != nil {
		return err
	}
	// Amending this copy leaves only the tokens that would stay valid.
	registry.Amend(enrollment.Amendment{RevokeTokens: revoke}, time.Now())
	if len(registry.Tokens) >= enrollment.MaxTokens {
		return fmt.Errorf("%d tokens are valid already; add --revoke to end them", len(registry.Tokens))
	}
	return nil
}

// readCertificate returns the first certificate in a PEM file.
func readCertificate(path string) (*x509.Certificate, error) {
	content, err := fileio.Read(path, fileio.MaxKeyBytes)
	if err != nil {
		return nil, err
	}
	content, err = text.Decode(content)
	if err != nil {
		return nil, err
	}

	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, fmt.Errorf("%s has no certificate in it; name the endpoint's PEM file", path)
}
