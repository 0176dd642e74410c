package hcloudsim

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type certificate struct {
	schema.Certificate
	// pair is empty until a managed certificate is issued.
	pair tls.Certificate
}

func certificateKind() kind[certificate, certificateView] {
	return kind[certificate, certificateView]{
		name:      "certificate",
		view:      viewCertificate,
		validName: shortName,
		stored:    func(p *project) map[int64]*certificate { return p.certificates },
		metadata:  func(c *certificate) (*string, *map[string]string) { return &c.Name, &c.Labels },
		matches:   func(r request, c *certificate) bool { return r.has("type", c.Type) },
	}
}

func (c *Cloud) serveCertificates(routes handlers) {
	actions := map[string]func(request, *certificate) response{"retry": c.retryIssuance}
	certificateKind().serve(routes, decoded(c.createCertificate), deleteCertificate, actions)
}

// certificateView has null for what a managed certificate lacks until it is issued.
type certificateView struct {
	schema.Certificate
	PEM            *string    `json:"certificate"`
	Fingerprint    *string    `json:"fingerprint"`
	NotValidBefore *time.Time `json:"not_valid_before"`
	NotValidAfter  *time.Time `json:"not_valid_after"`
}

func viewCertificate(p *project, c *certificate) certificateView {
	v := certificateView{Certificate: c.Certificate}
	leaf := c.pair.Leaf
	if leaf != nil {
		v.PEM = new(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})))
		v.Fingerprint = new(strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(leaf.Raw)), " ", ":"))
		v.NotValidBefore = &leaf.NotBefore
		v.NotValidAfter = &leaf.NotAfter
	}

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
	refusal := certificateKind().check(r.project, o.Name, o.Labels, nil)
	if refusal.refused() {
		return refusal
	}
	created := &certificate{Certificate: schema.Certificate{
		ID:      c.nextID(),
		Name:    o.Name,
		Labels:  orEmpty(o.Labels),
		Type:    "uploaded",
		Created: time.Now().UTC(),
	}}
	if o.Type == "managed" {
		return c.orderCertificate(r, created, o.DomainNames)
	}

	pair, err := tls.X509KeyPair([]byte(o.Certificate.Certificate), []byte(o.PrivateKey))
	if err != nil {
		return invalid("certificate", err.Error())
	}
	created.pair = pair
	created.DomainNames = append([]string{}, pair.Leaf.DNSNames...)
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
