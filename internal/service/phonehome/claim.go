package phonehome

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/enrollment"
)

// readClaim reads and validates the body of a POST. Every error that it returns is an httpError.
func readClaim(body io.Reader, source netip.Addr) (enrollment.Claim, error) {
	badRequest := func(err error) (enrollment.Claim, error) {
		return enrollment.Claim{}, httpError{http.StatusBadRequest, err.Error()}
	}

	content, err := io.ReadAll(body)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	if isTooLarge {
		return enrollment.Claim{}, httpError{http.StatusRequestEntityTooLarge, "the request is over the limit of 32 KiB"}
	}
	if err != nil {
		return badRequest(err)
	}
	claim, err := parseClaim(content)
	if err != nil {
		return badRequest(err)
	}
	claim, err = claim.Normalize(source)
	if err != nil {
		return badRequest(err)
	}
	return claim, nil
}

// parseClaim accepts JSON or a URL-encoded form. A shell script can send the form without escaping anything itself.
func parseClaim(content []byte) (enrollment.Claim, error) {
	if bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		var claim enrollment.Claim
		err := json.Unmarshal(content, &claim)
		return claim, err
	}

	form, err := url.ParseQuery(string(content))
	if err != nil {
		return enrollment.Claim{}, err
	}
	labels, err := parseLabels(form.Get("labels"))
	if err != nil {
		return enrollment.Claim{}, err
	}
	return enrollment.Claim{
		MachineID: form.Get("machine_id"),
		Hostname:  form.Get("hostname"),
		HostKey:   hostkey.Key(form.Get("host_key")),
		Addresses: strings.Fields(form.Get("addresses")),
		Labels:    labels,
	}, nil
}

// parseLabels reads lines of KEY=VALUE, and skips blank lines and comments. The lines come from a file on the machine,
// which may start with a byte-order mark.
func parseLabels(content string) (map[string]string, error) {
	decoded, err := text.Decode([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("/etc/slipway/labels: %w", err)
	}

	labels := map[string]string{}
	for line := range strings.Lines(string(decoded)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if key == "" || strings.HasPrefix(key, "#") {
			continue
		}
		labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return labels, nil
}
