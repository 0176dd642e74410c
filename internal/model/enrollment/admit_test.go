package enrollment

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// proposalFor returns the proposal of the nth machine, which a rule admits to the pool "web".
func proposalFor(n int) Proposal {
	address := fmt.Sprintf("10.0.%d.%d", n/256, n%256)
	return Proposal{
		Claim: Claim{
			MachineID: fmt.Sprintf("%032x", n),
			Hostname:  "localhost",
			Addresses: []string{address},
			HostKey:   hostKey,
		},
		Address:  address,
		Template: "rule:all",
		Prefix:   "web",
		Pool:     "web",
	}
}

func TestWhenASecondMachineIsHeld(t *testing.T) {
	tests := map[string]struct {
		change     func(*Proposal)
		wantReason string
		// approvable is true if an approval lets the machine enroll.
		approvable bool
	}{
		"it needs approval":    {func(p *Proposal) { p.ApprovalReason = "no rule matches it" }, "no rule matches it", true},
		"it is blocked":        {func(p *Proposal) { p.BlockReason = "blocked" }, "blocked", false},
		"its pool is full":     {func(p *Proposal) { p.PoolCapacity = new(1) }, "pool web is full", false},
		"its address is taken": {func(p *Proposal) { p.Address = "10.0.0.1" }, "is the address of web-1", false},
		"it has the first one's ID": {
			func(p *Proposal) { p.Claim.MachineID = proposalFor(1).Claim.MachineID }, "web-1 has a new address", true,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var registry Registry
			registry.Admit(proposalFor(1), time.Time{})
			second := proposalFor(2)
			test.change(&second)

			decision := registry.Admit(second, time.Time{})
			assert.Equal(t, Pending, decision.Status)
			assert.Contains(t, decision.Reason, test.wantReason)

			second.ApprovedBy = "someone"
			assert.Equal(t, test.approvable, registry.Admit(second, time.Time{}).Status == Enrolled)
		})
	}
}

func TestNoNameIsUsedTwice(t *testing.T) {
	var registry Registry
	first := proposalFor(1)
	second := proposalFor(2)
	second.UsedNumbers = []int{2, 3}

	assert.Equal(t, "web-1", registry.Admit(first, time.Time{}).Name)
	registry.Amend(Amendment{Forget: []string{"web-1"}}, time.Time{})
	assert.Equal(t, "web-4", registry.Admit(second, time.Time{}).Name)
	assert.Equal(t, "web-5", registry.Admit(first, time.Time{}).Name)
}

func TestANewHostKeyChangesNothingUntilItIsApproved(t *testing.T) {
	var registry Registry
	original := proposalFor(1)
	registry.Admit(original, time.Time{})
	machinesBefore := slices.Clone(registry.Machines)

	newKey := original
	newKey.Claim.HostKey = otherHostKey
	assert.Equal(t, Pending, registry.Admit(newKey, time.Time{}).Status)

	registry.Amend(Amendment{Reject: &newKey.Claim}, time.Time{})
	assert.Equal(t, Rejected, registry.Admit(newKey, time.Time{}).Status)
	assert.Equal(t, Enrolled, registry.Admit(original, time.Time{}).Status)
	assert.Equal(t, machinesBefore, registry.Machines)

	newKey.ApprovedBy = "someone"
	assert.Equal(t, Decision{Status: Enrolled, Name: "web-1"}, registry.Admit(newKey, time.Time{}))
	assert.Equal(t, otherHostKey, registry.Machines[0].HostKey)
}

func TestAFullRegistryFitsOnePayload(t *testing.T) {
	var registry Registry
	for n := range 2500 {
		registry.Admit(proposalFor(n), time.Now())
	}

	encoded, err := json.Marshal(registry)
	require.NoError(t, err)
	assert.Less(t, len(encoded), 512<<10)
	assert.Greater(t, len(registry.Machines), 1300)
	assert.Greater(t, len(registry.HeldClaims), 250)
}
