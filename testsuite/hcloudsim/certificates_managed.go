package hcloudsim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const certificateLifetime = 90 * 24 * time.Hour

func (c *Cloud) orderCertificate(r request, ordered *certificate, domains []string) response {
	if len(domains) == 0 {
		return invalid("domain_names", "a managed certificate needs a domain")
	}
	ordered.Type = "managed"
	ordered.DomainNames = domains
	r.project.certificates[ordered.ID] = ordered

	action := c.startIssuance(r, ordered, "create_certificate")
	return certificateKind().created(r, ordered, fieldOf("action", action))
}

func (c *Cloud) retryIssuance(r request, failed *certificate) response {
	if failed.Status == nil || failed.Status.Issuance != "failed" {
		return invalid("id", "only a managed certificate whose issuance has failed can be retried")
	}
	return respond(http.StatusCreated, schema.ActionGetResponse{Action: c.startIssuance(r, failed, "issue_certificate")})
}

// startIssuance succeeds if the project has a primary zone for each domain by the time that the action ends.
func (c *Cloud) startIssuance(r request, ordered *certificate, command string) schema.Action {
	ordered.Status = &schema.CertificateStatusRef{Issuance: "pending", Renewal: "unavailable"}
	reason := &schema.Error{Code: "ca_dns_validation_failed", Message: "Certificate Authority: DNS validation failed"}

	return c.startAction(r, actionSpec{
		command:  command,
		locks:    ref("certificate", ordered.ID),
		duration: c.options.IssueTime,
		work: func() error {
			lacksZone := func(domain string) bool { return !r.project.hasZoneFor(domain) }
			if slices.ContainsFunc(ordered.DomainNames, lacksZone) {
				reason = &schema.Error{Code: "dns_zone_not_found", Message: "DNS zone not found"}
				return codedError(reason.Code)
			}
			return ordered.issue()
		},
		undo: func() {
			ordered.Status = &schema.CertificateStatusRef{Issuance: "failed", Renewal: "unavailable", Error: reason}
		},
	})
}

func (p *project) hasZoneFor(domain string) bool {
	return slices.ContainsFunc(byID(p.zones), func(z *zone) bool {
		return z.Mode == "primary" && strings.HasSuffix("."+domain, "."+z.Name)
	})
}

// issue signs the certificate with its own key, so a client has to trust the certificate that the API shows.
func (c *certificate) issue() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	expiry := c.Created.Add(certificateLifetime)
	template := &x509.Certificate{DNSNames: c.DomainNames, NotBefore: c.Created, NotAfter: expiry}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return err
	}

	c.pair = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
	c.Status = &schema.CertificateStatusRef{Issuance: "completed", Renewal: "scheduled"}
	return nil
}
