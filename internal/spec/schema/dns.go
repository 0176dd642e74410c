package schema

import (
	"fmt"
	"math"
	"net"
	"net/netip"

	"github.com/slipway/slipway/internal/base/document"
)

// DNSZone is an entry of the top-level dns section.
type DNSZone struct {
	Provider document.Value[Enum[zoneProviders]] `key:"provider"`
	Token    document.Value[SecretRef]           `key:"token"`
	Server   document.Value[NameServer]          `key:"server"`
	TSIG     document.Value[TSIG]                `key:"tsig"`
}

// TSIG is the key that signs RFC 2136 updates.
type TSIG struct {
	Name      document.Value[DomainName]           `key:"name"`
	Algorithm document.Value[Enum[tsigAlgorithms]] `key:"algorithm"`
	Secret    document.Value[SecretRef]            `key:"secret"`
}

// DNSRecord is the dns section of a service.
type DNSRecord struct {
	Zone      document.Value[DomainName]                `key:"zone"`
	Name      document.Value[string]                    `key:"name"`
	TTL       document.Value[TTL]                       `key:"ttl"`
	Mode      document.Value[Enum[recordModes]]         `key:"mode"`
	Types     document.Value[[]Enum[recordTypes]]       `key:"types"`
	WhenEmpty document.Value[Enum[emptyRecordPolicies]] `key:"when_empty"`
}

// NameServer is converted to HOST:PORT. The port defaults to 53.
type NameServer string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *NameServer) UnmarshalText(data []byte) error {
	host, port, err := net.SplitHostPort(string(data))
	if err != nil {
		host = string(data)
		port = "53"
	}

	var address Address
	err = address.UnmarshalText([]byte(host))
	if err != nil || Validate[Port](port) != nil {
		return fmt.Errorf("%q is not a name server's address; write it like 192.0.2.53 or ns1.example.com:5353", data)
	}
	*s = NameServer(net.JoinHostPort(string(address), port))
	return nil
}

// TTL is a record's time to live, in seconds.
type TTL int

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *TTL) UnmarshalText(data []byte) error {
	return parseInRange(t, data, 1, math.MaxInt32, "a number of seconds")
}

// PublicAddress is an IP address that can be published in DNS.
type PublicAddress string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *PublicAddress) UnmarshalText(data []byte) error {
	ip, err := netip.ParseAddr(string(data))
	ip = ip.Unmap()
	isOneHost := !ip.IsUnspecified() && !ip.IsMulticast()
	if err != nil || !isOneHost || ip.Zone() != "" {
		return fmt.Errorf("%q cannot be used in an A or AAAA record; write the IP address that clients connect to", data)
	}
	*a = PublicAddress(ip.String())
	return nil
}

// PublicAddresses is written as one address, or as a list of them.
type PublicAddresses []PublicAddress

// DecodeNode implements document.Decodable.
func (a *PublicAddresses) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		node = &document.Node{Kind: document.List, At: node.At, Items: []*document.Node{node}}
	}
	return document.Decode(node, key, (*[]PublicAddress)(a), problems)
}

// Schema implements document.SchemaProvider.
func (PublicAddresses) Schema() document.Schema { return nameOr[[]string]() }
