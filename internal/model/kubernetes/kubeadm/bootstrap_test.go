package kubeadm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
)

func TestKubernetesIsInitialisedOnce(t *testing.T) {
	begunByA := cluster.Kubernetes{InitNode: "a"}

	// The server in question is b.
	tests := map[string]struct {
		state    BootstrapState
		isWorker bool
		want     Action
		wantErr  string
	}{
		"a new cluster":  {want: Init},
		"a worker first": {isWorker: true, wantErr: "no control plane"},
		"every control plane has been replaced": {
			state: BootstrapState{Kubernetes: cluster.Kubernetes{Initialised: true}},
			want:  Join,
		},
		"initialised, and not yet recorded": {
			state: BootstrapState{Kubernetes: begunByA, Joined: []string{"a"}},
			want:  Join,
		},
		"half initialised on another server": {
			state:   BootstrapState{Kubernetes: begunByA, Attempted: []string{"a"}},
			wantErr: "a has begun",
		},
		"half initialised on this server": {
			state: BootstrapState{Kubernetes: cluster.Kubernetes{InitNode: "b"}, Attempted: []string{"b"}},
			want:  Init,
		},
		"half initialised on a machine that is gone": {
			state: BootstrapState{Kubernetes: begunByA},
			want:  Init,
		},
		"recovered": {
			state:   BootstrapState{Recovered: true},
			wantErr: "unknown whether",
		},
		"recovered, with a marker on a control plane": {
			state: BootstrapState{Recovered: true, Joined: []string{"a"}},
			want:  Join,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			action, err := test.state.ChooseAction("b", !test.isWorker)
			if test.wantErr != "" {
				require.ErrorContains(t, err, test.wantErr)
			} else {
				require.NoError(t, err)
			}
			assert.Equal(t, test.want, action)
		})
	}
}

func TestTheBootstrapStateListsControlPlanesByProgress(t *testing.T) {
	state := NewBootstrapState(cluster.State{Kubernetes: cluster.Kubernetes{InitNode: "a"}}, []ControlPlane{
		{Name: "a", Attempted: true, Joined: true},
		{Name: "b", Attempted: true},
		{Name: "c"},
	})

	want := BootstrapState{
		Kubernetes: cluster.Kubernetes{InitNode: "a"},
		Joined:     []string{"a"},
		Attempted:  []string{"a", "b"},
	}
	assert.Equal(t, want, state)
}

func TestUndisturbedControlPlanesAreContactedFirst(t *testing.T) {
	controlPlanes := []ControlPlane{
		{Name: "leaving", Joined: true, Running: true},
		{Name: "off", Joined: true},
		{Name: "drained", Joined: true, Running: true, Drained: true},
		{Name: "not joined", Running: true},
		{Name: "healthy", Joined: true, Running: true},
	}

	assert.Equal(t, []string{"healthy", "off", "drained", "leaving"}, ContactOrder(controlPlanes, "leaving"))
	assert.Equal(t, []string{"leaving", "healthy", "off", "drained"}, ContactOrder(controlPlanes, ""))
}
