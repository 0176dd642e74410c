// Package facts tracks what a task's files can read of their surroundings, such as the server's addresses and labels.
// A task has changed when a fact that it reads has. The names of facts are a stored format.
package facts

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// Facts are named as templates name them. The cluster's name and environment are not among them, since neither can change.
const (
	task          = ".Task"
	profile       = ".Profile"
	params        = ".Params"
	servers       = ".Servers"
	server        = ".Server"
	name          = ".Server.Name"
	role          = ".Server.Role"
	pool          = ".Server.Pool"
	failureDomain = ".Server.FailureDomain"
	publicIP      = ".Server.PublicIP"
	privateIP     = ".Server.PrivateIP"
	labels        = ".Server.Labels"
)

// hashLength keeps ledgers small. Facts are no secrets, and nobody gains from a collision.
const hashLength = 12

// Values are the facts of one task on one server. An empty Profile, ParamTypes or Servers is one that is not known.
type Values struct {
	Task, Profile       string
	Host                desired.Host
	PublicIP, PrivateIP string
	// ParamTypes and Servers are the results of HashParamTypes and HashServers.
	ParamTypes, Servers digest.Digest
}

// Snapshot has a hash of each fact that a task reads, as words of the form NAME=HASH.
type Snapshot string

// Snapshot records the named facts, as far as they are known.
func (v Values) Snapshot(names []string) Snapshot {
	var words []string
	for _, fact := range names {
		value, known := v.lookUp(fact)
		if known {
			words = append(words, fact+"="+string(hash(value)[:hashLength]))
		}
	}
	return Snapshot(strings.Join(words, " "))
}

func (v Values) lookUp(fact string) (value any, known bool) {
	switch fact {
	case task:
		return v.Task, true
	case profile:
		return v.Profile, v.Profile != ""
	case params:
		return v.ParamTypes, v.ParamTypes != ""
	case servers:
		return v.Servers, v.Servers != ""
	case name:
		return v.Host.Name, true
	case role:
		return v.Host.Role, true
	case pool:
		return v.Host.Pool, true
	case failureDomain:
		return v.Host.FailureDomain, true
	case publicIP:
		return v.PublicIP, true
	case privateIP:
		return v.PrivateIP, true
	case labels:
		return labelsOf(v.Host), true
	}
	key, isLabel := strings.CutPrefix(fact, labels+".")
	label, set := v.Host.Labels[key]
	return []any{label, set}, isLabel
}

// labelsOf makes no difference between a nil map and an empty one.
func labelsOf(host desired.Host) map[string]string {
	if len(host.Labels) == 0 {
		return nil
	}
	return host.Labels
}

// Changed returns the facts that differ in a later snapshot. A fact that only one of the two has is no change:
// a task that reads other facts has other files, or is a recipe that a new Slipway has brought.
func (s Snapshot) Changed(later Snapshot) []string {
	var changed []string
	now := strings.Fields(string(later))
	for word := range strings.FieldsSeq(string(s)) {
		fact, _, _ := strings.Cut(word, "=")
		differs := func(other string) bool { return other != word && strings.HasPrefix(other, fact+"=") }
		if slices.ContainsFunc(now, differs) {
			changed = append(changed, fact)
		}
	}
	return changed
}

// HashParamTypes stands for what a task's content leaves out: that a template tells false from "false".
func HashParamTypes(task *desired.Task) digest.Digest {
	var structured []string
	for _, param := range task.Params {
		if param.Structured {
			structured = append(structured, param.Name)
		}
	}
	return hash(structured)[:hashLength]
}

// HashServers stands for what templates see of a plan's servers, except the addresses, which a plan cannot know.
func HashServers(p *desired.Cluster) digest.Digest {
	seen := make([][]any, len(p.Servers))
	for i, s := range p.Servers {
		seen[i] = []any{s.Name, s.Role, s.Pool, s.FailureDomain, labelsOf(s.Host)}
	}
	return hash(seen)
}

// hash is deterministic, since the encoder sorts the keys of maps.
//
//workflowcheck:ignore
func hash(value any) digest.Digest {
	encoded, _ := json.Marshal(value) // Plain data always encodes.
	return digest.Of(encoded)
}
