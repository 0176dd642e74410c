package balancer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// issuanceWait is how long an apply waits for Let's Encrypt. A later pass puts a slower certificate to use.
const issuanceWait = 5 * time.Minute

// certificateError says why the managed certificate is not issued.
type certificateError struct{ error }

func (e certificateError) Unwrap() error { return e.error }

// hetznerCertificates are the certificates of one load balancer.
//
// A managed certificate belongs to the cluster, and is known by its domains. A load balancer that replaces another can
// therefore use the same one, which matters since Let's Encrypt issues only a few a week for the same names.
type hetznerCertificates struct {
	request publish.BalancerRequest
	api     credentials.HetznerProject

	// named are those that the spec names, and owned are all of the cluster's managed ones.
	named []*hcloud.Certificate
	owned []*hcloud.Certificate
	// managed is nil while the spec's managed certificate does not exist.
	managed *hcloud.Certificate
	// lackingZones are its domains that no zone can validate. Only a dry run looks for them.
	lackingZones []string
	// refusal is set if Hetzner has refused to order or to retry it.
	refusal error
}

// isWanted reports whether the request has to see to a managed certificate. At the start of an apply it need not.
func (c *hetznerCertificates) isWanted() bool {
	return len(c.request.Balancer.ManagedDomains) > 0 && !c.request.CreateOnly && !c.request.Preregisters
}

// lookUp takes the load balancer's present services, which may have a managed certificate that the spec has dropped.
func (c *hetznerCertificates) lookUp(ctx context.Context, actual []hcloud.LoadBalancerService) error {
	for _, name := range c.request.Balancer.Certificates() {
		certificate, _, err := c.api.Certificate.Get(ctx, name)
		if err != nil {
			return c.api.Classify("looking for the certificate", err)
		}
		if certificate == nil {
			return credentials.Unsupported("the project has no certificate %q; "+
				"upload it at Hetzner first, or set load_balancer.managed_certificate", name)
		}
		c.named = withCertificates(c.named, certificate)
	}

	hasOther := slices.ContainsFunc(actual, func(service hcloud.LoadBalancerService) bool {
		return len(withCertificates(c.named, service.HTTP.Certificates...)) > len(c.named)
	})
	// One that was never issued is on no service.
	if !hasOther && !c.request.HadCertificate && len(c.request.Balancer.ManagedDomains) == 0 {
		return nil
	}
	if err := c.listOwned(ctx); err != nil {
		return err
	}
	if !c.isPredicted() {
		return nil
	}
	return c.lookUpZones(ctx)
}

// lookUpZones finds the domains for which Hetzner would have no zone to answer Let's Encrypt's challenge in.
func (c *hetznerCertificates) lookUpZones(ctx context.Context) error {
	options := hcloud.ZoneListOpts{ListOpts: hetznerapi.ListAll(), Mode: hcloud.ZoneModePrimary}
	zones, err := c.api.Zone.AllWithOpts(ctx, options)
	if err != nil {
		return c.api.Classify("listing the zones", err)
	}
	zoneNames := slices.Clone(c.request.SpecZones)
	for _, zone := range zones {
		zoneNames = append(zoneNames, zone.Name)
	}

	for _, domain := range c.request.Balancer.ManagedDomains {
		holdsDomain := func(zone string) bool { return strings.HasSuffix("."+domain, "."+zone) }
		if !slices.ContainsFunc(zoneNames, holdsDomain) {
			c.lackingZones = append(c.lackingZones, domain)
		}
	}
	return nil
}

func (c *hetznerCertificates) listOwned(ctx context.Context) error {
	listed, err := c.api.Certificate.AllWithOpts(ctx, hcloud.CertificateListOpts{ListOpts: c.api.ListOwned()})
	if err != nil {
		return c.api.Classify("listing the certificates", err)
	}

	for _, certificate := range listed {
		if certificate.Type != hcloud.CertificateTypeManaged {
			continue
		}
		c.owned = append(c.owned, certificate)
		if hasDomains(certificate, c.request.Balancer.ManagedDomains) && !c.request.Delete {
			c.managed = certificate
		}
	}
	return nil
}

func hasDomains(certificate *hcloud.Certificate, domains []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(certificate.DomainNames)), domains)
}

func hasCertificate(certificates []*hcloud.Certificate, id int64) bool {
	return slices.ContainsFunc(certificates, func(certificate *hcloud.Certificate) bool { return certificate.ID == id })
}

// withCertificates returns a copy of the list, with those of the others that it lacks.
func withCertificates(list []*hcloud.Certificate, others ...*hcloud.Certificate) []*hcloud.Certificate {
	list = slices.Clone(list)
	for _, other := range others {
		if !hasCertificate(list, other.ID) {
			list = append(list, other)
		}
	}
	return list
}

// status is the zero value while there is no managed certificate.
func (c *hetznerCertificates) status() hcloud.CertificateStatus {
	if c.managed == nil || c.managed.Status == nil {
		return hcloud.CertificateStatus{}
	}
	return *c.managed.Status
}

func (c *hetznerCertificates) isIssued() bool {
	return c.status().Issuance == hcloud.CertificateStatusTypeCompleted
}

// isPredicted reports whether this is a dry run with steps for the managed certificate, which it takes to succeed.
func (c *hetznerCertificates) isPredicted() bool { return c.request.DryRun && len(c.steps()) > 0 }

// steps returns what the request has to do about the managed certificate, as that was last seen.
func (c *hetznerCertificates) steps() []publish.BalancerStep {
	status := c.status()

	var verb publish.Verb
	switch {
	case !c.isWanted():
		return nil
	case c.managed == nil:
		verb = publish.OrderCertificate
	case c.request.RetryCertificate && status.IsFailed():
		verb = publish.RetryCertificate
	case c.request.RetryCertificate && !c.isIssued():
		verb = publish.AwaitCertificate
	default:
		return nil
	}
	return []publish.BalancerStep{{Verb: verb, Certificate: text.List(c.request.Balancer.ManagedDomains)}}
}

// toServe returns the certificates for a service that has these now. It keeps them until the managed one is issued.
func (c *hetznerCertificates) toServe(actual []*hcloud.Certificate) []*hcloud.Certificate {
	switch {
	case len(c.request.Balancer.ManagedDomains) == 0:
		return c.named
	case c.isIssued():
		return withCertificates(c.named, c.managed)
	case c.isPredicted():
		// This one stands for the certificate that the steps are to get.
		return withCertificates(c.named, &hcloud.Certificate{})
	default:
		return withCertificates(c.named, actual...)
	}
}

// cleanup returns the steps that delete those of the cluster's managed certificates that nothing needs once lb, which
// may be nil, has these services.
func (c *hetznerCertificates) cleanup(
	lb *hcloud.LoadBalancer, services []hcloud.LoadBalancerService,
) []publish.BalancerStep {
	// Such a request does not know what the other services want.
	if c.request.Preregisters {
		return nil
	}

	isOther := func(user hcloud.CertificateUsedByRef) bool {
		isThis := lb != nil && user.ID == lb.ID
		return !isThis && !slices.Contains(c.request.DeletedBalancers, user.ID)
	}

	var steps []publish.BalancerStep
	for _, certificate := range c.owned {
		isFor := func(domains []string) bool { return hasDomains(certificate, domains) }
		serves := func(service hcloud.LoadBalancerService) bool {
			return hasCertificate(service.HTTP.Certificates, certificate.ID)
		}

		isWanted := certificate == c.managed || slices.ContainsFunc(c.request.KeepCertificates, isFor)
		isUsed := slices.ContainsFunc(certificate.UsedBy, isOther) || slices.ContainsFunc(services, serves)
		if !isWanted && !isUsed {
			steps = append(steps, publish.BalancerStep{Verb: publish.DeleteCertificate, Certificate: certificate.Name})
		}
	}
	return steps
}

// apply leaves a refused order or retry to verify, since the targets have to be kept up to date all the same.
func (c *hetznerCertificates) apply(ctx context.Context, step publish.BalancerStep) error {
	if step.Verb == publish.DeleteCertificate {
		return c.delete(ctx, step.Certificate)
	}

	var action *hcloud.Action
	var err error
	switch step.Verb {
	case publish.OrderCertificate:
		err = c.order(ctx)
	case publish.RetryCertificate:
		action, _, err = c.api.Certificate.RetryIssuance(ctx, c.managed)
	default:
	}
	if err != nil {
		c.refusal = c.api.Classify("asking for the certificate for "+step.Certificate, err)
		return nil //nolint:nilerr // verify reports the refusal.
	}

	if !c.request.RetryCertificate {
		return nil
	}
	return hetznerapi.Poll(ctx, issuanceWait, func(ctx context.Context) (bool, error) {
		// Until a retry has ended, the certificate may still show the earlier failure.
		if action != nil && action.Status == hcloud.ActionStatusRunning {
			action, _, err = c.api.Action.GetByID(ctx, action.ID)
			return false, c.api.Classify("waiting for the certificate", err)
		}
		return c.hasSettled(ctx)
	})
}

// order derives the name from the cluster and the domains, so that Hetzner refuses an order that comes twice.
func (c *hetznerCertificates) order(ctx context.Context) error {
	owner := c.request.Owner
	domains := c.request.Balancer.ManagedDomains
	hash := digest.Of([]byte(owner.UID + " " + strings.Join(domains, " ")))

	result, _, err := c.api.Certificate.CreateCertificate(ctx, hcloud.CertificateCreateOpts{
		Name:        fmt.Sprintf("%.50s-%.8s", c.request.Balancer.Name, hash),
		Type:        hcloud.CertificateTypeManaged,
		DomainNames: domains,
		Labels:      owner.Labels(nil, nil, nil),
	})
	c.managed = result.Certificate
	return err
}

func (c *hetznerCertificates) hasSettled(ctx context.Context) (bool, error) {
	latest, _, err := c.api.Certificate.GetByID(ctx, c.managed.ID)
	if err != nil || latest == nil {
		return true, c.api.Classify("reading the certificate", err)
	}
	c.managed.Status = latest.Status
	return c.status().Issuance != hcloud.CertificateStatusTypePending, nil
}

func (c *hetznerCertificates) delete(ctx context.Context, name string) error {
	i := slices.IndexFunc(c.owned, func(certificate *hcloud.Certificate) bool { return certificate.Name == name })
	_, err := c.api.Certificate.Delete(ctx, c.owned[i])
	return c.api.Classify("deleting the certificate "+name, hetznerapi.IgnoreNotFound(err))
}

func (c *hetznerCertificates) warnings() []string {
	if len(c.lackingZones) > 0 {
		return []string{fmt.Sprintf("its project has no primary zone for %s, so no certificate will be issued; "+
			"create the zone at Hetzner and delegate to it, or upload a certificate and name it in load_balancer.certificate",
			text.List(c.lackingZones))}
	}
	if !c.isIssued() || c.status().Renewal != hcloud.CertificateStatusTypeFailed {
		return nil
	}
	return []string{fmt.Sprintf("certificate %s expires on %s, and its renewal has failed: %s",
		c.managed.Name, c.managed.NotValidAfter.Format(time.DateOnly), c.failure())}
}

// verify returns a certificateError unless the managed certificate is issued, or a dry run expects that it will be.
func (c *hetznerCertificates) verify() error {
	domains := text.List(c.request.Balancer.ManagedDomains)
	switch {
	case c.refusal != nil:
		return certificateError{c.refusal}
	case !c.isWanted() || c.isIssued() || c.isPredicted():
		return nil
	case c.status().Issuance == hcloud.CertificateStatusTypeFailed:
		return certificateError{fmt.Errorf("no certificate was issued for %s: %s", domains, c.failure())}
	default:
		return certificateError{fmt.Errorf("the certificate for %s is not issued yet; "+
			"once it is, slipway publish or a sync that repairs publication puts it to use", domains)}
	}
}

func (c *hetznerCertificates) failure() string {
	const advice = "each name needs a zone in this Hetzner project, and a delegation to it; " +
		"once that is so, run slipway apply"
	reason := c.status().Error
	if reason == nil {
		return "Hetzner gives no reason; " + advice
	}
	return fmt.Sprintf("%s (%s); %s", reason.Message, reason.Code, advice)
}
