package hcloudsim

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type certificate struct {
	schema.Certificate
	pair tls.Certificate
}

func certificateKind() kind[certificate, schema.Certificate] {
	return kind[certificate, schema.Certificate]{
		name:      "certificate",
		view:      viewCertificate,
		validName: shortName,
		stored:    func(p *project) map[int64]*certificate { return p.certificates },
		metadata:  func(c *certificate) (*string, *map[string]string) { return &c.Name, &c.Labels },
		matches:   func(r request, c *certificate) bool { return r.has("type", c.Type) },
	}
}

func (c *Cloud) serveCertificates(routes handlers) {
	certificateKind().serve(routes, decoded(c.createCertificate), deleteCertificate, nil)
}

func viewCertificate(p *project, c *certificate) schema.Certificate {
	v := c.Certificate
	v.UsedBy = []schema.CertificateUsedByRef{}
	for _, b := range byID(p.balancers) {
		if slices.ContainsFunc(b.Services, func(s service) bool { return slices.Contains(s.certificates(), c.ID) }) {
			v.UsedBy = append(v.UsedBy, schema.CertificateUsedByRef{ID: b.ID, Type: "load_balancer"})
		}
	}
	return v
}

type certificateRequest struct {
	schema.Certificate
	PrivateKey string `json:"private_key"`
}

func (c *Cloud) createCertificate(r request, o certificateRequest) response {
	pair, err := tls.X509KeyPair([]byte(o.Certificate.Certificate), []byte(o.PrivateKey))
	refusal := certificateKind().check(r.project, o.Name, o.Labels, nil)
	switch {
	case refusal.refused():
		return refusal
	case o.Type != "" && o.Type != "uploaded":
		return refuse("unsupported_error", "the stand-in has only uploaded certificates")
	case err != nil:
		return invalid("certificate", err.Error())
	}

	created := &certificate{
		pair: pair,
		Certificate: schema.Certificate{
			ID:             c.nextID(),
			Name:           o.Name,
			Labels:         orEmpty(o.Labels),
			Type:           "uploaded",
			Certificate:    o.Certificate.Certificate,
			Created:        time.Now().UTC(),
			NotValidBefore: pair.Leaf.NotBefore,
			NotValidAfter:  pair.Leaf.NotAfter,
			DomainNames:    append([]string{}, pair.Leaf.DNSNames...),
			Fingerprint:    strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(pair.Leaf.Raw)), " ", ":"),
		},
	}
	r.project.certificates[created.ID] = created
	return certificateKind().created(r, created)
}

func deleteCertificate(r request, c *certificate) response {
	if len(viewCertificate(r.project, c).UsedBy) > 0 {
		return refuse("resource_in_use", "a load balancer still uses the certificate")
	}
	delete(r.project.certificates, c.ID)
	return noContent()
}
