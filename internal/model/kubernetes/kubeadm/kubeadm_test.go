package kubeadm

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
)

func TestKubernetesIsInitialisedOnce(t *testing.T) {
	begun := cluster.Kubernetes{InitNode: "a"}
	for name, test := range map[string]struct {
		BootstrapState
		worker  bool
		want    Action
		refusal string
	}{
		"new":                                 {want: Init},
		"a worker first":                      {worker: true, refusal: "no control plane"},
		"every control plane is new":          {BootstrapState: BootstrapState{Kubernetes: cluster.Kubernetes{Initialised: true}}, want: Join},
		"completed, and not yet recorded":     {BootstrapState: BootstrapState{Kubernetes: begun, Joined: []string{"a"}}, want: Join},
		"half done elsewhere":                 {BootstrapState: BootstrapState{Kubernetes: begun, Attempted: []string{"a"}}, refusal: "a has begun"},
		"half done here":                      {BootstrapState: BootstrapState{Kubernetes: cluster.Kubernetes{InitNode: "b"}, Attempted: []string{"b"}}, want: Init},
		"half done on a machine that is gone": {BootstrapState: BootstrapState{Kubernetes: begun}, want: Init},
		"recovered":                           {BootstrapState: BootstrapState{Recovered: true}, refusal: "unknown whether"},
		"recovered with a marker":             {BootstrapState: BootstrapState{Recovered: true, Joined: []string{"a"}}, want: Join},
	} {
		action, err := test.ChooseAction("b", !test.worker)
		assert.Equal(t, test.want, action, name)
		if test.refusal != "" {
			assert.ErrorContains(t, err, test.refusal, name)
		}
	}
}

func TestVersions(t *testing.T) {
	for written, want := range map[string]string{"v1.34.3": "1.34.3", "1.9.0": "1.9.0", "1.34": "", "latest": "", "1.34.x": "", "2.0.0": "", "1.034.1": ""} {
		version, err := ParseVersion(written)
		assert.Equal(t, want, version, written)
		assert.Equal(t, want == "", err != nil, written)
	}
	for to, want := range map[string]string{"1.9.0": "", "1.9.9": "", "1.10.0": "", "1.11.0": "apply a 1.10 release first", "1.8.7": "no way back"} {
		err := CheckUpgrade("1.9.3", to)
		if want == "" {
			assert.NoError(t, err, to)
		} else {
			assert.ErrorContains(t, err, want, to)
		}
	}
}

// Each letter is a member: up, down or a learner. The first is the one in question.
func TestQuorum(t *testing.T) {
	for letters, want := range map[string][2]bool{
		"u": {true, false}, "uu": {false, true}, "ud": {false, false}, "du": {true, false}, "ul": {true, false}, "lu": {true, true},
		"uuu": {true, true}, "uud": {false, false}, "duu": {true, true}, "dud": {true, false}, "uul": {false, true},
		"uuud": {false, true}, "uuuud": {true, true}, "uuudd": {false, false}, "duuud": {true, true},
	} {
		var members EtcdMembers
		for i, letter := range letters {
			members = append(members, EtcdMember{ID: uint64(i + 1), Name: strconv.Itoa(i), Learner: letter == 'l', Problem: map[rune]string{'d': "no answer"}[letter]})
		}
		one := members.Find("0")
		assert.Equal(t, want, [2]bool{members.CheckStop(one) == nil, members.CheckRemove(one) == nil}, "%s: may stop, may be removed", letters)
	}
	unstarted := EtcdMembers{{ID: 1, Name: "a", Address: "10.0.0.2"}, {ID: 2, Address: "10.0.0.3"}}
	assert.Equal(t, uint64(2), unstarted.Find("b", "10.0.0.3").ID)
	assert.Nil(t, unstarted.Find("b", "10.0.0.2"), "an address that has been given to another is no match")
}
