package kubeadm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// EtcdMember is one of etcd's.
type EtcdMember struct {
	ID uint64 `json:"id"`
	// Name is the node's. It is empty for a member that was added and has never started.
	Name    string `json:"name,omitempty"`
	Address string `json:"address"`
	Learner bool   `json:"learner,omitempty"`
	Leader  bool   `json:"leader,omitempty"`
	// Problem is empty if it answers, and has a leader.
	Problem string `json:"trouble,omitempty"`
}

// EtcdMembers is etcd as one of them sees it.
type EtcdMembers []EtcdMember

// Find returns a node's member, or nil.
func (m EtcdMembers) Find(node string, addresses ...string) *EtcdMember {
	at := slices.IndexFunc(m, func(member EtcdMember) bool {
		return member.Name == node || member.Name == "" && slices.Contains(addresses, member.Address)
	})
	if at < 0 {
		return nil
	}
	return &m[at]
}

// others counts the voters but one, and names those among them that are in trouble.
func (m EtcdMembers) others(one *EtcdMember) (voters int, troubled []string) {
	for _, member := range m {
		if member.Learner || member.ID == one.ID {
			continue
		}
		voters++
		if member.Problem != "" {
			troubled = append(troubled, fmt.Sprintf("%s is down (%s)", cmp.Or(member.Name, member.Address), member.Problem))
		}
	}
	return voters, troubled
}

// CheckStop says why a member must not be down for a while. A lone one has no quorum to keep, and one that is down already takes none away.
func (m EtcdMembers) CheckStop(one *EtcdMember) error {
	if one == nil || one.Learner || one.Problem != "" {
		return nil
	}
	others, troubled := m.others(one)
	needed := (others+1)/2 + 1
	switch {
	case others == 0 || others-len(troubled) >= needed:
		return nil
	case len(troubled) == 0:
		return fmt.Errorf("etcd would lose its quorum, which is both of its 2 members; add a third control plane first")
	default:
		return fmt.Errorf("etcd would lose its quorum of %d in %d members, since %s; mend or replace that first", needed, others+1, text.List(troubled))
	}
}

// CheckRemove says why a member must not leave for good.
func (m EtcdMembers) CheckRemove(one *EtcdMember) error {
	if one == nil || one.Learner {
		return nil
	}
	others, troubled := m.others(one)
	healthy := others - len(troubled)
	switch {
	case others == 0:
		return errors.New("it is etcd's only member, and the cluster's data would go with it; add another control plane first, or destroy the whole cluster")
	case healthy < others/2+1:
		return fmt.Errorf("etcd would lose its quorum of %d in the %s left, since %s; mend or remove that first", others/2+1, text.Count(others, "member"), text.List(troubled))
	case one.Problem != "" && healthy < (others+1)/2+1:
		return fmt.Errorf("etcd has lost its quorum of %d in %d members, and cannot agree to any change; bring a control plane back, or restore a backup", (others+1)/2+1, others+1)
	}
	return nil
}
