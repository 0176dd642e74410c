package enrollment

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	oneKey     = hostkey.Key("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA")
	anotherKey = hostkey.Key("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB")
)

func TestPrefixesEndOnOctets(t *testing.T) {
	for typed, want := range map[string]string{
		"10.1": "10.1.0.0/16", "10.1.": "10.1.0.0/16", "10": "10.0.0.0/8", "10.1.2.3": "10.1.2.3/32", "10.1.2.3/24": "10.1.2.0/24", "fd00::/8": "fd00::/8", "fd00::1": "fd00::1/128",
		"": "", "10.300": "", "10..1": "", "010.1": "", "1.2.3.4.5": "", "rack": "",
	} {
		prefix, err := ParsePrefix(typed)
		if want == "" {
			assert.Error(t, err, typed)
		} else {
			assert.Equal(t, want, prefix.String(), typed)
		}
	}
}

func TestAllOfARulesConditionsMustHold(t *testing.T) {
	rule := desired.EnrollmentRule{MatchLabels: map[string]string{"rack": "a", "spare": ""}, HostnamePrefix: "Web", IPPrefixes: []string{"10.1", "fd00::/8"}}
	labels := map[string]string{"rack": "a", "spare": "", "more": "x"}
	for _, c := range []struct {
		claim Claim
		want  bool
	}{
		{Claim{Hostname: "web7", Labels: labels, Addresses: []string{"192.0.2.1", "10.1.0.1"}}, true},
		{Claim{Hostname: "WEB7", Labels: labels, Addresses: []string{"fd00::7"}}, true},
		{Claim{Hostname: "web7", Labels: labels, Addresses: []string{"10.10.0.1"}}, false},
		{Claim{Hostname: "db", Labels: labels, Addresses: []string{"10.1.0.1"}}, false},
		{Claim{Hostname: "web7", Labels: map[string]string{"rack": "a"}, Addresses: []string{"10.1.0.1"}}, false},
	} {
		assert.Equal(t, c.want, matches(rule, c.claim), "%+v", c.claim)
	}
}

func TestAClaimKeepsOnlyAddressesThatAreSafeToCall(t *testing.T) {
	claim := Claim{MachineID: " AB\n", HostKey: oneKey + " root@a\n", Addresses: []string{"169.254.1.1", "127.0.0.1", "fe80::1", "0.0.0.0", "10.0.0.1", "::ffff:192.0.2.7"}}
	checked, err := claim.Normalize(netip.MustParseAddr("192.0.2.7"))
	require.NoError(t, err)
	assert.Equal(t, Claim{MachineID: "ab", HostKey: oneKey, Addresses: []string{"192.0.2.7", "10.0.0.1"}}, checked)
	for want, spoil := range map[string]func(*Claim){
		"not a machine ID": func(c *Claim) { c.MachineID = "uninitialized" }, "printable": func(c *Claim) { c.Hostname = "a\x1b[2J" },
		"not an IP": func(c *Claim) { c.Addresses = []string{"-oProxyCommand=x"} }, "none of the addresses": func(c *Claim) { c.Addresses = c.Addresses[:4] },
	} {
		spoilt := claim
		spoil(&spoilt)
		_, err := spoilt.Normalize(netip.MustParseAddr("192.0.2.7"))
		assert.ErrorContains(t, err, want)
	}
}

func proposalFor(n int) Proposal {
	address := fmt.Sprintf("10.0.%d.%d", n/256, n%256)
	return Proposal{Claim: Claim{MachineID: fmt.Sprintf("%032x", n), Hostname: "localhost", Addresses: []string{address}, HostKey: oneKey}, Address: address, Template: "rule:all", Prefix: "web", Pool: "web"}
}

func TestNoNameIsGivenTwice(t *testing.T) {
	var r Registry
	first, second := proposalFor(1), proposalFor(2)
	second.UsedNumbers = []int{2, 3}
	assert.Equal(t, "web-1", r.Admit(first, time.Time{}).Name)
	r.Amend(Amendment{Forget: []string{"web-1"}}, time.Time{})
	assert.Equal(t, "web-4", r.Admit(second, time.Time{}).Name)
	assert.Equal(t, "web-5", r.Admit(first, time.Time{}).Name)
}

func TestAClaimToBeAKnownMachineChangesNothingUntilApproved(t *testing.T) {
	var r Registry
	known := proposalFor(1)
	r.Admit(known, time.Time{})
	before, pretender := slices.Clone(r.Machines), known
	pretender.Claim.HostKey = anotherKey
	assert.Equal(t, Pending, r.Admit(pretender, time.Time{}).Status)
	r.Amend(Amendment{Reject: &pretender.Claim}, time.Time{})
	assert.Equal(t, Rejected, r.Admit(pretender, time.Time{}).Status)
	assert.Equal(t, Enrolled, r.Admit(known, time.Time{}).Status)
	assert.Equal(t, before, r.Machines)
	pretender.ApprovedBy = "someone"
	assert.Equal(t, Decision{Status: Enrolled, Name: "web-1"}, r.Admit(pretender, time.Time{}))
	assert.Equal(t, anotherKey, r.Machines[0].HostKey)
}

func TestAFullRegisterFitsOnePayload(t *testing.T) {
	var r Registry
	for n := range 2500 {
		r.Admit(proposalFor(n), time.Now())
	}
	encoded, err := json.Marshal(r)
	require.NoError(t, err)
	assert.Less(t, len(encoded), 512<<10)
	assert.Greater(t, len(r.Machines), 1300)
	assert.Greater(t, len(r.HeldClaims), 250)
}
