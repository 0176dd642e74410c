package render

import (
	"cmp"
	"fmt"
	"io"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
)

// Images lists a cluster's golden images. Its JSON is what scripts get.
type Images struct {
	Cluster string            `json:"cluster"`
	Images  []changeset.Image `json:"images"`
}

func (l Images) Write(out io.Writer) {
	if len(l.Images) == 0 {
		fmt.Fprintf(out, "Cluster %s has no images.\n", l.Cluster)
		return
	}
	rows := [][]string{{"IMAGE", "ID", "ARCH", "BUILT", "SIZE", "MONTHLY", "TASKS", "SERVERS"}}
	for _, image := range l.Images {
		built := Timestamp(image.Created)
		if !image.Available {
			built = "not ready"
		}
		rows = append(rows, []string{
			image.Name, fmt.Sprint(image.ID), image.Architecture, built, fmt.Sprintf("%.1f GB", image.Size), image.Monthly.String(),
			cmp.Or(text.List(image.Tasks), "-"), cmp.Or(text.List(image.Servers), "-"),
		})
	}
	WriteTable(out, rows)
}

// FloatingIPs lists a cluster's floating IPs. Its JSON is what scripts get.
type FloatingIPs struct {
	Cluster     string                 `json:"cluster"`
	FloatingIPs []changeset.FloatingIP `json:"floating_ips"`
}

func (l FloatingIPs) Write(out io.Writer) {
	if len(l.FloatingIPs) == 0 {
		fmt.Fprintf(out, "Cluster %s has no floating IPs.\n", l.Cluster)
		return
	}
	rows := [][]string{{"NAME", "ADDRESS", "LOCATION", "SERVER"}}
	for _, ip := range l.FloatingIPs {
		rows = append(rows, []string{ip.Name, ip.Address, ip.Location, cmp.Or(ip.Server, "-")})
	}
	WriteTable(out, rows)
}

func writeResources(out io.Writer, resources cluster.Resources) {
	if len(resources) == 0 {
		return
	}
	rows := [][]string{{"RESOURCE", "NAME", "ID", "ADDRESS"}}
	for _, resource := range resources {
		rows = append(rows, []string{string(resource.Kind), resource.Name, fmt.Sprint(resource.ID), resource.Address})
	}
	fmt.Fprintln(out)
	WriteTable(out, rows)
}
