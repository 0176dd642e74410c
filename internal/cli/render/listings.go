package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
)

// Images is the result of `slipway image list`.
type Images struct {
	Cluster string            `json:"cluster"`
	Images  []changeset.Image `json:"images"`
}

// Write prints a row for each build of an image.
func (l Images) Write(out io.Writer) {
	if len(l.Images) == 0 {
		fmt.Fprintf(out, "Cluster %s has no images.\n", l.Cluster)
		return
	}

	rows := [][]string{{"IMAGE", "ID", "ARCH", "BUILT", "SIZE", "MONTHLY", "TASKS", "SERVERS"}}
	for _, image := range l.Images {
		built := "not ready"
		if image.Available {
			built = Timestamp(image.Created)
		}
		rows = append(rows, []string{
			image.Name,
			strconv.FormatInt(image.ID, 10),
			image.Architecture,
			built,
			fmt.Sprintf("%.1f GB", image.Size),
			image.Monthly.String(),
			orDash(text.List(image.Tasks)),
			orDash(text.List(image.Servers)),
		})
	}
	WriteTable(out, rows)
}

// FloatingIPs is the result of `slipway fip list`.
type FloatingIPs struct {
	Cluster     string                 `json:"cluster"`
	FloatingIPs []changeset.FloatingIP `json:"floating_ips"`
}

// Write prints a row for each floating IP.
func (l FloatingIPs) Write(out io.Writer) {
	if len(l.FloatingIPs) == 0 {
		fmt.Fprintf(out, "Cluster %s has no floating IPs.\n", l.Cluster)
		return
	}

	rows := [][]string{{"NAME", "ADDRESS", "LOCATION", "SERVER"}}
	for _, ip := range l.FloatingIPs {
		rows = append(rows, []string{ip.Name, ip.Address, ip.Location, orDash(ip.Server)})
	}
	WriteTable(out, rows)
}
