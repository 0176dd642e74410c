package enrollment

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	hostKey      = hostkey.Key("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA")
	otherHostKey = hostkey.Key("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB")
)

func rawClaim() Claim {
	return Claim{
		MachineID: " AB\n",
		HostKey:   hostKey + " root@a\n",
		Addresses: []string{"169.254.1.1", "127.0.0.1", "fe80::1", "0.0.0.0", "10.0.0.1", "::ffff:192.0.2.7"},
	}
}

func TestNormalizeKeepsOnlyAddressesThatAreSafeToConnectTo(t *testing.T) {
	claim, err := rawClaim().Normalize(netip.MustParseAddr("192.0.2.7"))
	require.NoError(t, err)
	assert.Equal(t, Claim{MachineID: "ab", HostKey: hostKey, Addresses: []string{"192.0.2.7", "10.0.0.1"}}, claim)
}

func TestNormalizeRejectsBadClaims(t *testing.T) {
	tests := map[string]func(*Claim){
		"not a machine ID":      func(c *Claim) { c.MachineID = "uninitialized" },
		"not a public key":      func(c *Claim) { c.HostKey = "ssh-ed25519 nonsense" },
		"printable":             func(c *Claim) { c.Hostname = "a\x1b[2J" },
		"not an IP":             func(c *Claim) { c.Addresses = []string{"-oProxyCommand=x"} },
		"none of the addresses": func(c *Claim) { c.Addresses = c.Addresses[:4] },
	}
	for wantError, change := range tests {
		t.Run(wantError, func(t *testing.T) {
			claim := rawClaim()
			change(&claim)
			_, err := claim.Normalize(netip.MustParseAddr("192.0.2.7"))
			assert.ErrorContains(t, err, wantError)
		})
	}
}

func TestPrefixesEndOnOctets(t *testing.T) {
	valid := map[string]string{
		"10":          "10.0.0.0/8",
		"10.1":        "10.1.0.0/16",
		"10.1.":       "10.1.0.0/16",
		"10.1.2.3":    "10.1.2.3/32",
		"10.1.2.3/24": "10.1.2.0/24",
		"fd00::/8":    "fd00::/8",
		"fd00::1":     "fd00::1/128",
	}
	for input, want := range valid {
		prefix, err := ParsePrefix(input)
		require.NoError(t, err, input)
		assert.Equal(t, want, prefix.String())
	}

	for _, input := range []string{"", "10.300", "10..1", "010.1", "1.2.3.4.5", "rack"} {
		_, err := ParsePrefix(input)
		assert.Error(t, err, input)
	}
}

func TestAllConditionsOfARuleMustHold(t *testing.T) {
	rule := desired.EnrollmentRule{
		MatchLabels:    map[string]string{"rack": "a", "spare": ""},
		HostnamePrefix: "Web",
		IPPrefixes:     []string{"10.1", "fd00::/8"},
	}
	labels := map[string]string{"rack": "a", "spare": "", "more": "x"}

	tests := map[string]struct {
		hostname  string
		labels    map[string]string
		addresses []string
		want      bool
	}{
		"the second address matches": {"web7", labels, []string{"192.0.2.1", "10.1.0.1"}, true},
		"upper case and IPv6":        {"WEB7", labels, []string{"fd00::7"}, true},
		"10.10 is not within 10.1":   {"web7", labels, []string{"10.10.0.1"}, false},
		"another hostname":           {"db", labels, []string{"10.1.0.1"}, false},
		"an empty label is missing":  {"web7", map[string]string{"rack": "a"}, []string{"10.1.0.1"}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			claim := Claim{Hostname: test.hostname, Labels: test.labels, Addresses: test.addresses}
			assert.Equal(t, test.want, ruleMatches(rule, claim))
		})
	}
}
