package cluster

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func heldState() State {
	return State{
		Generation: 1,
		Desired:    "old",
		Roster:     []Member{{Name: "db"}, {Name: "web"}},
		Runs:       []Run{{Number: 1, Nonce: "holder"}},
	}
}

func endOfHolder() *RunEnd {
	return &RunEnd{Run: Run{Number: 1, Nonce: "holder", EndedAt: time.Unix(1, 0)}}
}

func TestTheGenerationRisesOnceWhenTheDesiredStateOrTheRosterChanges(t *testing.T) {
	roster := heldState().Roster
	removal := endOfHolder()
	removal.Removed = setOf(0)

	tests := map[string]struct {
		change Change
		want   int
	}{
		"a new desired state":  {Change{Applied: &Applied{Desired: "new", Roster: roster}}, 2},
		"a new roster":         {Change{Applied: &Applied{Desired: "old", Roster: roster[:1]}}, 2},
		"only new credentials": {Change{Applied: &Applied{Desired: "old", Credentials: "new", Roster: roster}}, 1},
		"a removed server":     {Change{End: removal}, 2},
		"an end alone":         {Change{End: endOfHolder()}, 1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			state := heldState()
			test.change.Nonce = "holder"

			state.Record(test.change)
			state.Record(test.change)

			assert.Equal(t, test.want, state.Generation)
		})
	}
}

func TestTheFallbackLoginGoesOnceTheRunThatReplacedItHasReachedKubernetes(t *testing.T) {
	tests := map[string]struct {
		replacedBy string
		reachedAPI bool
		wantKept   bool
	}{
		"it has reached the API":       {replacedBy: "holder", reachedAPI: true},
		"it has not":                   {replacedBy: "holder", wantKept: true},
		"another run brought the keys": {replacedBy: "other", reachedAPI: true, wantKept: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			state := heldState()
			state.FallbackLogin = &FallbackLogin{ReplacedBy: test.replacedBy}
			end := endOfHolder()
			end.ReachedAPI = test.reachedAPI

			state.Record(Change{Nonce: "holder", End: end})

			assert.Equal(t, test.wantKept, state.FallbackLogin != nil)
		})
	}
}

func TestInitialisedKubernetesKeepsItsInitNodeAndEndpoint(t *testing.T) {
	state := heldState()
	initialised := Kubernetes{InitNode: "cp-1", Initialised: true, Endpoint: "192.0.2.1:6443"}

	state.Record(Change{Nonce: "holder", Kubernetes: &initialised})
	state.Record(Change{Nonce: "holder", Kubernetes: &Kubernetes{InitNode: "cp-2", Endpoint: "192.0.2.2:6443"}})

	assert.Equal(t, initialised, state.Kubernetes)
}

func TestAStateKeepsOnlyItsLastRuns(t *testing.T) {
	var state State
	for i := range 2 * maxRuns {
		previous := strconv.Itoa(i - 1)
		state.Admit(Run{Nonce: strconv.Itoa(i)}, previous, time.Unix(1, 0))
	}

	assert.Len(t, state.Runs, maxRuns)
	assert.Equal(t, 2*maxRuns, state.ActiveRun().Number)
}
