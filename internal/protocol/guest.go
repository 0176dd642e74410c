package protocol

import "github.com/slipway/slipway/internal/model/sshtarget"

// Activities that do, inside a Hetzner server, what the API cannot do from outside.
const (
	// ConfigureGuest sets up mounts, addresses and routes, and reports whether it changed anything.
	ConfigureGuest ChangeActivity[ConfigureGuestRequest, bool] = "ConfigureGuest"
	// GeneralizeImage removes all that must differ between the servers that are created from a snapshot, such as the
	// host keys and the machine ID. No login works afterwards.
	GeneralizeImage ChangeActivity[sshtarget.Target, None] = "SealImage"
)

// ConfigureGuestRequest asks for a server to have this configuration. Whatever else Slipway has configured there
// before is removed.
type ConfigureGuestRequest struct {
	Target sshtarget.Target `json:"target"`
	GuestConfig
}

// GuestConfig is what a server's operating system must know about its volumes and networks.
type GuestConfig struct {
	Mounts []Mount `json:"mounts,omitempty"`
	// FloatingIPs are single IPv4 or IPv6 addresses.
	FloatingIPs []string `json:"floating_ips,omitempty"`
	// NATFor is the address range whose traffic this server forwards to the internet.
	NATFor string `json:"nat_for,omitempty"`
	// Gateway is the default route of a server that has no public address.
	Gateway string `json:"gateway,omitempty"`
	// Route is the network's range, if that was extended while the server ran.
	Route string `json:"route,omitempty"`
}

// IsZero reports whether there is nothing to configure.
func (g GuestConfig) IsZero() bool {
	return len(g.Mounts)+len(g.FloatingIPs) == 0 && g.NATFor == "" && g.Gateway == "" && g.Route == ""
}

// Mount is a volume that Hetzner has formatted, and its mount point.
type Mount struct {
	Device string `json:"device"`
	Path   string `json:"path"`
	// Format is ext4 or xfs.
	Format string `json:"format"`
}
