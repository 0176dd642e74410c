package inventory

import (
	"net/netip"
	"slices"
	"time"
)

// The two statuses of a server that is not in transition.
const (
	StatusRunning = "running"
	StatusOff     = "off"
)

// Server is a Hetzner server. Its JSON is a stored format.
type Server struct {
	Resource
	Status       string `json:"status"`
	Type         string `json:"type"`
	Architecture string `json:"architecture"`
	Location     string `json:"location"`
	// Image is the name of one of Hetzner's images. It is empty for a snapshot.
	Image string `json:"image,omitempty"`
	// ImageID is zero if the image no longer exists.
	ImageID int64 `json:"image_id,omitempty"`
	// Disk is in GB. After a resize it may be smaller than the type's disk.
	Disk           int          `json:"disk"`
	IPv4           string       `json:"ipv4,omitempty"`
	IPv6           string       `json:"ipv6,omitempty"`
	Networks       []Attachment `json:"networks,omitempty"`
	PlacementGroup int64        `json:"placement_group,omitempty"`
	// Firewalls has the IDs of the firewalls that are in effect. One that is still pending is not among them.
	Firewalls []int64 `json:"firewalls,omitempty"`
	// Price is that of the type in this location. A server still reports it after its type has left the catalogue.
	Price Money `json:"price,omitempty"`
}

// Attachment is a server's or a load balancer's address in a private network.
type Attachment struct {
	Network int64      `json:"network"`
	IP      netip.Addr `json:"ip"`
}

// IsPublic reports whether the server has a public address.
func (s *Server) IsPublic() bool { return s.IPv4 != "" || s.IPv6 != "" }

// LacksFirewall reports whether the server has a public address on which a firewall is not in effect.
func (s *Server) LacksFirewall(id int64) bool {
	return s.IsPublic() && !slices.Contains(s.Firewalls, id)
}

// AddressIn returns the server's address in a network. The address is not valid if the server is not attached to it.
func (s *Server) AddressIn(networkID int64) netip.Addr { return addressIn(networkID, s.Networks) }

func addressIn(networkID int64, attachments []Attachment) netip.Addr {
	for _, attachment := range attachments {
		if attachment.Network == networkID {
			return attachment.IP
		}
	}
	return netip.Addr{}
}

// PrivateIP returns the server's address in the given network, or else in its first network, or else "".
func (s *Server) PrivateIP(networkID int64) string {
	address := s.AddressIn(networkID)
	if address.IsValid() {
		return address.String()
	}
	if len(s.Networks) > 0 {
		return s.Networks[0].IP.String()
	}
	return ""
}

// Action is an operation that Hetzner has accepted for a server.
type Action struct {
	// Command is Hetzner's name for the operation, such as shutdown_server.
	Command string
	Started time.Time
	Failed  bool
}

// HasPendingShutdown reports whether a server has recently been asked to shut down, and has not been started since.
// The server's actions must be sorted newest first.
func HasPendingShutdown(actions []Action, now time.Time) bool {
	// A guest that still runs after this long has ignored the request.
	const ignoredAfter = 15 * time.Minute

	for _, action := range actions {
		if action.Failed {
			continue
		}
		switch action.Command {
		case "shutdown_server":
			return now.Sub(action.Started) < ignoredAfter
		case "start_server", "reboot_server", "reset_server", "change_server_type":
			return false
		}
	}
	return false
}
