package kubernetes

import (
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const (
	defaultRequestTimeout = 12 * time.Second
	maxRequestTimeout     = 2 * time.Minute
	// maxChecks keeps the state of the Converge workflow within one Temporal payload.
	maxChecks = 200
)

func convertProbe(in *source.Input, section schema.HTTPProbe, defaultStatuses []int) desired.Probe {
	probe := desired.Probe{
		Statuses:       defaultStatuses,
		RequestTimeout: schema.DurationOr(section.RequestTimeout, defaultRequestTimeout),
		Via:            string(section.Via.V),
		Insecure:       section.Insecure.V,
		CA:             readCertificates(in.Resolver.File(section.CA), in.Problems),
		Tunnel:         section.Tunnel.V,
	}

	statuses := section.Statuses
	if statuses.Valid {
		probe.Statuses = nil
		for _, status := range statuses.V {
			probe.Statuses = append(probe.Statuses, int(status))
		}
		if len(statuses.Node.Items) == 0 {
			in.Problems.Add(statuses.At(), "with no statuses no answer could pass; list some, or remove the key")
		}
	}

	if time.Duration(probe.RequestTimeout) > maxRequestTimeout {
		in.Problems.Add(section.RequestTimeout.At(),
			"request_timeout is for one request; use at most %s, and timeout for the whole wait",
			text.Duration(maxRequestTimeout))
	}
	if probe.Insecure && section.CA.IsSet() {
		in.Problems.Add(section.Insecure.At(), "insecure would leave ca unused; keep one of them")
	}
	if probe.Tunnel && !in.File.Kubernetes.V.Through.IsSet() {
		in.Problems.Add(section.Tunnel.At(),
			"there is no tunnel to use; name a server or the bastion in kubernetes.through")
	}
	return probe
}

// readCertificates returns only the certificates of a PEM file, so that a private key beside them is not stored.
func readCertificates(file source.File, problems *document.Problems) string {
	if file.Path == "" {
		return ""
	}
	content, err := source.ReadFile(file.Path, fileio.MaxConfigBytes)
	if err != nil {
		problems.Add(file.At, "cannot read the CA: %v", err)
		return ""
	}

	certificates := source.OnlyCertificates(content)
	if certificates == "" {
		problems.Add(file.At, "%s holds no certificate; name a file in PEM format", file.Path)
	}
	return certificates
}

func convertChecks(in *source.Input, gate schema.ServicesGate) []desired.HTTPCheck {
	if len(gate.Checks) > maxChecks {
		in.Problems.Add(gate.Checks[maxChecks].At(), "over the limit of %d checks; remove some", maxChecks)
		return nil
	}

	var checks []desired.HTTPCheck
	seen := map[schema.Identifier]bool{}
	for _, item := range gate.Checks {
		section := item.V
		checks = append(checks, convertCheck(in, section, gate.HTTPProbe))

		if !section.Name.IsSet() || !section.URL.IsSet() {
			in.Problems.Add(item.At(),
				"a check needs a name and a url; write {name: shop, url: https://shop.example.com/healthz}")
		} else if seen[section.Name.V] {
			in.Problems.Add(section.Name.At(), "there are two checks named %s; rename one", section.Name.V)
		}
		seen[section.Name.V] = true
	}
	return checks
}

func convertCheck(in *source.Input, section schema.HTTPCheck, inherited schema.HTTPProbe) desired.HTTPCheck {
	check := desired.HTTPCheck{
		Name:  string(section.Name.V),
		URL:   string(section.URL.V),
		Body:  section.Body.V,
		Probe: convertProbe(in, section.Over(inherited), []int{200}),
	}
	for _, entry := range section.Headers {
		checkHeaderName(entry.Key, entry.At, in.Problems)
		check.Headers = append(check.Headers, desired.Header{
			Name:   entry.Key,
			Value:  string(entry.V.Text),
			Secret: in.Resolver.RegisterSecret(entry.V.Secret),
		})
	}
	for _, entry := range section.ExpectHeaders {
		checkHeaderName(entry.Key, entry.At, in.Problems)
		check.ExpectHeaders = append(check.ExpectHeaders, desired.Header{Name: entry.Key, Value: string(entry.V)})
	}
	return check
}

func checkHeaderName(name string, at document.Position, problems *document.Problems) {
	if !httpguts.ValidHeaderFieldName(name) {
		problems.Add(at, "%q is not a header's name; use letters, digits and hyphens", name)
	}
}
