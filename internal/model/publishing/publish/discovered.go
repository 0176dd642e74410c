package publish

import (
	"strconv"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// recoveredService stands for the service of a discovered resource, which its labels do not name.
// The next pass assigns the resource to the service that wants it, if any does.
const recoveredService = "(recovered)"

// Discovered holds the resources at Hetzner that carry the cluster's labels.
type Discovered struct {
	LoadBalancers []LoadBalancer `json:"load_balancers,omitempty"`
	Records       []DNSRecord    `json:"records,omitempty"`
	// Error says why the search failed.
	Error string `json:"fault,omitempty"`
}

// AddHetznerBalancer adds a load balancer that was found with these credentials.
func (d *Discovered) AddHetznerBalancer(id int64, name string, credentials digest.Digest) {
	d.LoadBalancers = append(d.LoadBalancers, LoadBalancer{
		Resource: discoveredResource(id, credentials),
		Spec:     desired.Balancer{Provider: desired.ProviderHetzner, Name: name},
	})
}

// AddHetznerRecord adds a name in a zone that was found with these credentials.
func (d *Discovered) AddHetznerRecord(zoneID int64, zoneName, name string, credentials digest.Digest) {
	zone := desired.DNSZone{Name: zoneName, Provider: desired.ProviderHetzner}
	d.Records = append(d.Records, DNSRecord{
		Resource: discoveredResource(zoneID, credentials),
		Spec:     desired.DNSRecord{Zone: zone, Name: name},
	})
}

func discoveredResource(id int64, credentials digest.Digest) Resource {
	return Resource{
		Service:     recoveredService,
		ID:          strconv.FormatInt(id, 10),
		Credentials: credentials,
	}
}
