package spec

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

const longestRequest = 2 * time.Minute

func (l *loader) probe(section probeSection, statuses ...int) desired.Probe {
	probe := desired.Probe{
		Statuses: statuses, RequestTimeout: text.Duration(section.RequestTimeout.Or(duration(12 * time.Second))),
		Via: string(section.Via.V), Insecure: section.Insecure.V, CA: l.certificates(l.locate(section.CA)), Tunnel: section.Tunnel.V,
	}
	written := section.Statuses
	if written.Valid {
		probe.Statuses = nil
		if len(written.Node.Items) == 0 {
			l.problems.Add(written.At(), "with no statuses no answer could pass; list some, or remove the key")
		}
		for _, status := range written.V {
			probe.Statuses = append(probe.Statuses, int(status))
		}
	}
	if time.Duration(probe.RequestTimeout) > longestRequest {
		l.problems.Add(section.RequestTimeout.At(), "request_timeout is for one request; use at most %s, and timeout for the whole wait", text.Duration(longestRequest))
	}
	if probe.Insecure && section.CA.IsSet() {
		l.problems.Add(section.Insecure.At(), "insecure would leave ca unused; keep one of them")
	}
	if probe.Tunnel && !l.file.Kubernetes.V.Through.IsSet() {
		l.problems.Add(section.Tunnel.At(), "there is no tunnel to use; name a server or the bastion in kubernetes.through")
	}
	return probe
}

// certificates keeps only those of a PEM file, so that a key beside them does not get into the plan.
func (l *loader) certificates(file File) string {
	if file.Path == "" {
		return ""
	}
	content, err := fileio.Read(file.Path, fileio.MaxConfigBytes)
	if err != nil {
		l.problems.Add(file.At, "cannot read the CA: %v", err)
		return ""
	}
	var kept strings.Builder
	for block, rest := pem.Decode(document.ToUTF8(content)); block != nil; block, rest = pem.Decode(rest) {
		_, err := x509.ParseCertificate(block.Bytes)
		if err == nil {
			kept.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes}))
		}
	}
	if kept.Len() == 0 {
		l.problems.Add(file.At, "%s holds no certificate; name a file in PEM format", file.Path)
	}
	return kept.String()
}

func (l *loader) checks(section servicesSection) (checks []desired.HTTPCheck) {
	if len(section.Checks) > maxChecks {
		l.problems.Add(section.Checks[maxChecks].At(), "over the limit of %d checks; remove some", maxChecks)
		return nil
	}
	for _, item := range section.Checks {
		written := item.V
		check := desired.HTTPCheck{
			Name: string(written.Name.V), URL: string(written.URL.V), Body: written.Body.V,
			Probe: l.probe(written.over(section.probeSection), 200),
		}
		if !written.Name.IsSet() || !written.URL.IsSet() {
			l.problems.Add(item.At(), "a check needs a name and a url; write {name: shop, url: https://shop.example.com/healthz}")
		} else if slices.ContainsFunc(checks, func(other desired.HTTPCheck) bool { return other.Name == check.Name }) {
			l.problems.Add(written.Name.At(), "there are two checks named %s; rename one", check.Name)
		}
		for _, entry := range written.Headers {
			header := desired.Header{Name: l.headerName(entry.Key, entry.At), Value: string(entry.V.text)}
			secret := l.secret(entry.V.secret)
			if secret.Kind != "" {
				header.Secret = l.register(secret)
			}
			check.Headers = append(check.Headers, header)
		}
		for _, entry := range written.ExpectHeaders {
			check.ExpectHeaders = append(check.ExpectHeaders, desired.Header{Name: l.headerName(entry.Key, entry.At), Value: string(entry.V)})
		}
		checks = append(checks, check)
	}
	return checks
}

func (l *loader) headerName(name string, at document.Position) string {
	if name == "" || strings.Trim(name, alphanumeric+"!#$%&'*+-.^_`|~") != "" {
		l.problems.Add(at, "%q is not a header's name; use letters, digits and hyphens", name)
	}
	return name
}
