// Package facts tracks what a task's files read about their surroundings, such as the server's addresses and labels.
//
// A task's content digest covers its files before they are rendered, so it misses a new address or label. [Reads]
// therefore finds the facts that the files use, the ledger keeps a [Snapshot] of their values, and the task counts
// as changed when one of them has. The names of facts and their hashes are a stored format.
package facts

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// Facts have the names that templates use for them. The cluster's name and environment are not facts, because
// neither can change.
const (
	factTask          = ".Task"
	factProfile       = ".Profile"
	factParams        = ".Params"
	factServers       = ".Servers"
	factName          = ".Server.Name"
	factRole          = ".Server.Role"
	factPool          = ".Server.Pool"
	factFailureDomain = ".Server.FailureDomain"
	factPublicIP      = ".Server.PublicIP"
	factPrivateIP     = ".Server.PrivateIP"
	factLabels        = ".Server.Labels"
	// labelPrefix, followed by a key, names a single label.
	labelPrefix = factLabels + "."
)

// hashLength keeps ledgers small. A short hash is enough, because facts are not secret and a collision helps nobody.
const hashLength = 12

// Values are the facts of one task on one server. An empty Profile, ParamTypes or Servers means that it is unknown.
type Values struct {
	Task      string
	Profile   string
	Host      desired.Host
	PublicIP  string
	PrivateIP string
	// ParamTypes is the result of [HashParamTypes].
	ParamTypes digest.Digest
	// Servers is the result of [HashServers].
	Servers digest.Digest
}

// Snapshot has a hash of each fact that a task reads, as words of the form NAME=HASH.
type Snapshot string

// Snapshot records the named facts. It leaves out those that are unknown.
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

// lookUp returns a fact's value in the shape whose JSON is hashed.
func (v Values) lookUp(fact string) (value any, known bool) {
	switch fact {
	case factTask:
		return v.Task, true
	case factProfile:
		return v.Profile, v.Profile != ""
	case factParams:
		return v.ParamTypes, v.ParamTypes != ""
	case factServers:
		return v.Servers, v.Servers != ""
	case factName:
		return v.Host.Name, true
	case factRole:
		return v.Host.Role, true
	case factPool:
		return v.Host.Pool, true
	case factFailureDomain:
		return v.Host.FailureDomain, true
	case factPublicIP:
		return v.PublicIP, true
	case factPrivateIP:
		return v.PrivateIP, true
	case factLabels:
		return labelsOf(v.Host), true
	}

	// A label that is missing differs from one that is empty.
	key, isLabel := strings.CutPrefix(fact, labelPrefix)
	label, isSet := v.Host.Labels[key]
	return []any{label, isSet}, isLabel
}

// labelsOf returns nil for an empty map, so that both have the same hash.
func labelsOf(host desired.Host) map[string]string {
	if len(host.Labels) == 0 {
		return nil
	}
	return host.Labels
}

// Changed returns the facts that have another value in a later snapshot.
//
// A fact that only one of the two has is no change. A task that reads other facts either has other files, which its
// content digest shows, or is a recipe that came with a new version of Slipway, which must not run it again.
func (s Snapshot) Changed(later Snapshot) []string {
	laterWords := strings.Fields(string(later))
	var changed []string
	for word := range strings.FieldsSeq(string(s)) {
		fact, _, _ := strings.Cut(word, "=")
		hasOtherValue := func(other string) bool { return other != word && strings.HasPrefix(other, fact+"=") }
		if slices.ContainsFunc(laterWords, hasOtherValue) {
			changed = append(changed, fact)
		}
	}
	return changed
}

// HashParamTypes hashes which of a task's parameters are structured values rather than text. A template can tell
// false from "false", but the task's content digest cannot.
func HashParamTypes(task *desired.Task) digest.Digest {
	var structured []string
	for _, param := range task.Params {
		if param.Structured {
			structured = append(structured, param.Name)
		}
	}
	return hash(structured)[:hashLength]
}

// HashServers hashes what templates see in .Servers. It leaves out the addresses, which the desired state lacks.
func HashServers(want *desired.Cluster) digest.Digest {
	rows := make([][]any, len(want.Servers))
	for i, server := range want.Servers {
		rows[i] = []any{server.Name, server.Role, server.Pool, server.FailureDomain, labelsOf(server.Host)}
	}
	return hash(rows)
}

// hash is safe to call from a workflow, because the JSON encoder sorts the keys of maps.
//
//workflowcheck:ignore
func hash(value any) digest.Digest {
	encoded, _ := json.Marshal(value) // Plain data always encodes.
	return digest.Of(encoded)
}
