package servers

import (
	"cmp"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

const (
	maxEnrollmentRules = 100
	defaultNamePrefix  = "node"
)

// addTemplates adds a member for each way in which a machine can enroll: by plain approval, by approval into a pool,
// and by a rule. They are treated as servers until fleet.ExtractTemplates moves them out of the list.
func (e *expander) addTemplates() {
	section := e.File.Enrollment
	if !section.Valid {
		return
	}
	rules := section.V.Rules
	if len(rules) > maxEnrollmentRules {
		e.Problems.Add(rules[maxEnrollmentRules].At, "over the limit of %d rules; combine some", maxEnrollmentRules)
		return
	}

	defaultTemplate := newMember(desired.DefaultTemplate, section.At())
	defaultTemplate.NamePrefix = defaultNamePrefix
	e.members = append(e.members, defaultTemplate)

	for _, entry := range e.File.Pools {
		if e.acceptsMachines(entry.Key) {
			e.members = append(e.members, e.poolTemplate(entry.Key, entry.At))
		}
	}
	for _, entry := range rules {
		e.members = append(e.members, e.ruleTemplate(entry))
	}
}

// acceptsMachines reports whether a machine can be approved into a pool. That never makes it a control plane.
func (e *expander) acceptsMachines(poolName string) bool {
	pool := e.hostPools[poolName]
	if pool == nil {
		return false
	}
	role := pool.Role.Over(e.classes[pool.Class.V].V.Role)
	return role.V != desired.RoleControlPlane && len(poolName) <= schema.MaxNamePrefixLength
}

func (e *expander) poolTemplate(poolName string, at document.Position) *Member {
	m := newMember(desired.PoolTemplate(poolName), at)
	m.NamePrefix = poolName
	e.joinPool(m, document.ValueAt(poolName, at))
	return m
}

func (e *expander) ruleTemplate(entry document.Entry[schema.EnrollmentRule]) *Member {
	schema.ParseKey[schema.Identifier]("rule", entry.Key, entry.At, e.Problems)
	rule := entry.V

	m := newMember(desired.RuleTemplate(entry.Key), entry.At)
	m.Own = &schema.Server{Class: rule.Class, Traits: rule.Traits}
	m.Own.SSH.AuthorizedKeys = rule.AuthorizedKeys.Over(rule.SSH.AuthorizedKeys)

	// The name of a rule may have characters that the name of a server may not.
	m.NamePrefix = cmp.Or(string(rule.NodeIDPrefix.V), rule.Pool.V, entry.Key)
	if !rule.NodeIDPrefix.IsSet() && schema.Validate[schema.NamePrefix](m.NamePrefix) != nil {
		m.NamePrefix = defaultNamePrefix
	}

	e.joinPool(m, rule.Pool)
	return m
}
