package servers

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const maxFallbackTypes = 10

// hetznerBuilder converts the settings of Hetzner servers, and adds the resources that they share to the cluster.
type hetznerBuilder struct {
	*source.Input
	cluster *desired.Cluster
	// userData has the digest of each user_data that has been read, so that a pool reads it once. It is empty for one
	// that has a problem.
	userData map[userDataUse]digest.Digest
	// volumeOwners has the server of each volume, by the volume's name at Hetzner.
	volumeOwners map[string]string
}

// newHetznerBuilder also adds the network, because the servers need its subnets. The build of an image has none.
func newHetznerBuilder(in *source.Input, cluster *desired.Cluster) *hetznerBuilder {
	cluster.Hetzner.Timeout = text.Duration(in.File.Hetzner.Timeout.V)
	if cluster.ImageToBuild == "" {
		cluster.Hetzner.Network = convertNetwork(in.File.Hetzner.Network, in.Problems)
	}
	return &hetznerBuilder{
		Input:        in,
		cluster:      cluster,
		userData:     map[userDataUse]digest.Digest{},
		volumeOwners: map[string]string{},
	}
}

// addServer returns the settings with which a member is created.
func (b *hetznerBuilder) addServer(m *Member) *desired.HetznerServer {
	checkHetznerServer(b.Input, m)
	traits := m.Traits.HetznerTraits
	server := &desired.HetznerServer{
		Type:          string(traits.Type.V),
		Image:         string(traits.Image.V),
		IsGoldenImage: b.File.Images.Has(string(traits.Image.V)),
		Location:      string(traits.Location.V),
		UserData:      b.addUserData(traits.UserData, m.Traits.SSH.Desired().User),
	}

	for _, fallback := range traits.FallbackTypes.V {
		if !slices.Contains(server.Types(), string(fallback.V)) {
			server.FallbackTypes = append(server.FallbackTypes, string(fallback.V))
		}
	}
	if len(server.FallbackTypes) > maxFallbackTypes {
		b.Problems.Add(traits.FallbackTypes.At(), "over the limit of %d fallback types; remove some", maxFallbackTypes)
	}

	// A builder may share a class with the servers that use its image, but gets none of their other resources.
	if m.isImageBuilder() {
		return server
	}

	server.PrivateOnly = !traits.PublicIP.Or(true)
	server.PlacementGroup = string(traits.PlacementGroup.V)
	// Hetzner's firewalls filter only the traffic of public addresses.
	if !server.PrivateOnly {
		server.Firewall = b.addFirewall(m)
	}
	b.attachToNetwork(m, server)
	server.Volumes = b.addVolumes(m)
	return server
}

func checkHetznerServer(in *source.Input, m *Member) {
	switch {
	case m.HasUnknownClass:
	case !m.Traits.Type.IsSet():
		in.Problems.Add(m.At,
			"%s has neither an address nor a type; give an existing host's address, or a Hetzner type and image", m.Subject())
	case !m.Traits.Image.IsSet():
		in.Problems.Add(m.At, "%s has no image; add one, such as debian-12", m.Subject())
	}

	if m.Own.PrivateAddress.IsSet() {
		in.Problems.Add(m.Own.PrivateAddress.At(), "private_address is for existing hosts; add an address, or remove it")
	}
	if m.Own.SSH.HostKey.IsSet() {
		in.Problems.Add(m.Own.SSH.HostKey.At(),
			"host_key is for existing hosts, since a Hetzner server makes its own; add an address, or remove it")
	}

	hostname := desired.HetznerName(string(in.File.Name.V), m.Name)
	if len(hostname) > schema.MaxNameLength {
		in.Problems.Add(m.At,
			"the names of the cluster and %s come to more than the 63 characters of a host name; shorten one", m.Subject())
	}
}

// requireLocation reports a member that has no location. reason completes the sentence "SERVER ..., so it needs one".
func (b *hetznerBuilder) requireLocation(m *Member, reason string) {
	if !m.HasUnknownClass && !m.Traits.Location.IsSet() {
		b.Problems.Add(m.At, "%s %s, so it needs a location; set hetzner.location, such as fsn1", m.Subject(), reason)
	}
}
