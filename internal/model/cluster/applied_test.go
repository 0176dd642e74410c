package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

func TestNextApplied(t *testing.T) {
	// The spec lifts the protection of db.
	roster := []Member{{Name: "db", Protect: true}, {Name: "web"}}
	spec := desiredWith(existingHost("db"), existingHost("web"))

	tests := map[string]struct {
		applied       digest.Digest
		operation     Operation
		filter        Filter
		want          digest.Digest
		wantProtected bool
	}{
		"an apply takes full effect": {
			applied:   "old",
			operation: Apply,
			want:      "new",
		},
		"an apply lifts no protection from a server that it leaves out": {
			applied:       "old",
			operation:     Apply,
			filter:        only("web"),
			want:          "new",
			wantProtected: true,
		},
		"a task keeps the applied desired state, and all protection": {
			applied:       "old",
			operation:     Task,
			want:          "old",
			wantProtected: true,
		},
		"a recovery replaces the applied desired state, and keeps all protection": {
			applied:       "old",
			operation:     Recover,
			want:          "new",
			wantProtected: true,
		},
		"any run takes full effect if nothing has been applied": {
			operation: Adopt,
			want:      "new",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			state := State{Desired: test.applied, Credentials: test.applied, Roster: roster}
			request := Request{Operation: test.operation, Filter: test.filter, Desired: "new", Credentials: "new"}

			applied, renames, err := state.NextApplied(request, spec)

			require.NoError(t, err)
			wantRoster := []Member{{Name: "db", Protect: test.wantProtected}, {Name: "web"}}
			assert.Equal(t, Applied{Desired: test.want, Credentials: test.want, Roster: wantRoster}, applied)
			assert.Empty(t, renames)
		})
	}
}

func TestARosterFollowsRenamesAndKeepsServersThatHaveLeftTheSpec(t *testing.T) {
	state := State{Desired: "old", Roster: []Member{{Name: "gone"}, {Name: "db", Protect: true}}}
	renamed := existingHost("database")
	renamed.RenamedFrom = "db"

	applied, renames, err := state.NextApplied(Request{Operation: Task}, desiredWith(renamed))

	require.NoError(t, err)
	assert.Equal(t, []Member{{Name: "database", Protect: true}, {Name: "gone", Dropped: true}}, applied.Roster)
	assert.Equal(t, []Rename{{From: "db", To: "database"}}, renames)
}

func TestAClusterKeepsItsHetznerTokenOnlyAgainstAnUnverifiedOne(t *testing.T) {
	bound := State{Desired: "old", Project: HetznerProject{Token: "hash"}}
	unbound := State{Desired: "old"}

	assert.True(t, bound.KeepsHetznerToken(Apply, true))
	assert.False(t, bound.KeepsHetznerToken(Apply, false))
	assert.False(t, unbound.KeepsHetznerToken(Apply, true), "it has no token that is known to work")
	assert.False(t, bound.KeepsHetznerToken(Task, true), "a task keeps all the credentials anyway")
}

func TestNextFallbackLogin(t *testing.T) {
	withKubeconfig := &desired.Cluster{Kubernetes: &desired.Kubernetes{Kubeconfig: &desired.Kubeconfig{}}}
	older := &FallbackLogin{Desired: "older", Credentials: "older", ReplacedBy: "earlier run"}

	tests := map[string]struct {
		fallback    *FallbackLogin
		credentials digest.Digest
		previous    *desired.Cluster
		want        *FallbackLogin
	}{
		"new credentials make the current ones the fallback": {
			credentials: "new",
			previous:    withKubeconfig,
			want:        &FallbackLogin{Desired: "current", Credentials: "current", ReplacedBy: "this run"},
		},
		"credentials that have never worked do not replace the fallback": {
			fallback:    older,
			credentials: "new",
			previous:    withKubeconfig,
			want:        &FallbackLogin{Desired: "older", Credentials: "older", ReplacedBy: "this run"},
		},
		"the same credentials change nothing": {
			fallback:    older,
			credentials: "current",
			want:        older,
		},
		"there is none if the cluster had no kubeconfig": {
			credentials: "new",
			previous:    &desired.Cluster{},
		},
		"there is none if the spec has dropped its kubeconfig": {
			fallback:    older,
			credentials: "new",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			state := State{Desired: "current", Credentials: "current", FallbackLogin: test.fallback}
			assert.Equal(t, test.want, state.NextFallbackLogin("this run", test.credentials, test.previous))
		})
	}
}
