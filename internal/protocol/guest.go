package protocol

// Activities that do, inside a Hetzner server, what the API cannot do from outside.
const (
	// ConfigureGuest reports whether it changed anything.
	ConfigureGuest ChangeActivity[ConfigureGuestRequest, bool] = "ConfigureGuest"
	// GeneralizeImage removes all that must differ between the servers made from a snapshot. No login works afterwards.
	GeneralizeImage ChangeActivity[Target, None] = "SealImage"
)

// ConfigureGuestRequest asks for a server to have this configuration, and nothing else of Slipway's making.
type ConfigureGuestRequest struct {
	Target Target `json:"target"`
	GuestConfig
}

// GuestConfig is what a server must be told about its volumes and networks.
type GuestConfig struct {
	Mounts []Mount `json:"mounts,omitempty"`
	// FloatingIPs are single IPv4 or IPv6 addresses.
	FloatingIPs []string `json:"floating_ips,omitempty"`
	// NATFor is the range whose traffic this server carries to the internet.
	NATFor string `json:"nat_for,omitempty"`
	// Gateway is the default route of a server that has no public address.
	Gateway string `json:"gateway,omitempty"`
}

// IsZero reports whether there is nothing to configure.
func (g GuestConfig) IsZero() bool {
	return len(g.Mounts)+len(g.FloatingIPs) == 0 && g.NATFor == "" && g.Gateway == ""
}

// Mount is a volume that Hetzner has formatted, and its place.
type Mount struct {
	Device string `json:"device"`
	Path   string `json:"path"`
	// Format is ext4 or xfs.
	Format string `json:"format"`
}
