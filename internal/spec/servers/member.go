// Package servers works out which servers a spec describes, and converts them to the hosts of the desired state.
//
// Start with Expand, which turns pools, servers, images and enrollment rules into a list of Member and applies
// inheritance. Add then converts each member to a desired.Host, and adds the Hetzner resources that the hosts share.
package servers

import (
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// Member is one server, with the sections of the spec that describe it.
//
// An enrollment template and the temporary builder of an image are members too, so that they pass the same checks.
type Member struct {
	Name string
	At   document.Position
	// Traits are the member's settings after inheritance. They have no tasks, which are in Layers.
	Traits schema.Traits
	// Own is the member's entry under servers. It is empty for a pool member that has none.
	Own *schema.Server
	// HasUnknownClass is true if the member's class is not defined. That has been reported, so checks do not also report
	// the settings that are missing as a result.
	HasUnknownClass bool
	// Image is set for the temporary server on which that image is built.
	Image string
	// NamePrefix is set for an enrollment template. It starts the names of the template's machines.
	NamePrefix string

	// class is nil if the member has none.
	class *schema.Traits
	// pool is empty, and not nil, if the member is in no pool.
	pool     *schema.Pool
	poolName string
	// number is the N of a member that its pool creates as POOL-N.
	number int
	// joinedPool is true for an existing host or a template that names a pool.
	joinedPool bool
}

func newMember(name string, at document.Position) *Member {
	return &Member{Name: name, At: at, Own: &schema.Server{}, pool: &schema.Pool{}}
}

// IsTemplate reports whether the member stands for the machines that may enroll in a certain way.
func (m *Member) IsTemplate() bool { return m.NamePrefix != "" }

func (m *Member) isImageBuilder() bool { return m.Image != "" }

// isExistingHost reports whether the member is a host that Slipway neither creates nor deletes.
func (m *Member) isExistingHost() bool {
	awaitsEnrollment := m.Own.MachineID.IsSet() && !m.Traits.Type.IsSet()
	return m.Own.Address.IsSet() || m.joinedPool || m.IsTemplate() || awaitsEnrollment
}

func (m *Member) className() document.Value[string] { return m.Own.Class.Over(m.pool.Class) }

// Layers returns the sections that the member inherits from: its class if it has one, its pool, and its own entry.
func (m *Member) Layers() []*schema.Traits {
	if m.class == nil {
		return []*schema.Traits{&m.pool.Traits, &m.Own.Traits}
	}
	return []*schema.Traits{m.class, &m.pool.Traits, &m.Own.Traits}
}

// Subject names the section that the member comes from, such as "pool web". Messages use it in place of the member's
// name, so that a mistake in a pool is reported once and not for each member.
func (m *Member) Subject() string {
	switch {
	case m.IsTemplate():
		return strings.TrimSpace(strings.Replace(m.Name, ":", " ", 1))
	case m.poolName != "" && !m.joinedPool:
		return "pool " + m.poolName
	case m.isImageBuilder():
		return "image " + m.Image
	}
	return "server " + m.Name
}

// inherit finds the class of each member, and fills in its Traits.
func inherit(in *source.Input, members []*Member) {
	classes := map[string]*schema.Traits{}
	for i, entry := range in.File.Classes {
		classes[entry.Key] = &in.File.Classes[i].V
	}

	topLevel := schema.Traits{SSH: in.File.SSH, Parallel: in.File.Parallel}
	topLevel.Location = in.File.Hetzner.Location
	topLevel.Firewall = in.File.Hetzner.Firewall

	for _, m := range members {
		m.class = classes[m.className().V]
		m.HasUnknownClass = m.className().IsSet() && m.class == nil
		if m.HasUnknownClass {
			checkClassExists(in, m.Own.Class)
		}

		m.Traits = topLevel
		for _, layer := range m.Layers() {
			m.Traits = layer.Over(m.Traits)
		}
	}
}

func checkClassExists(in *source.Input, class document.Value[string]) {
	if class.Valid && !in.File.Classes.Has(class.V) {
		hint := text.SuggestOr(class.V, in.File.Classes.Keys(), "define it under classes")
		in.Problems.Add(class.At(), "unknown class %q%s", class.V, hint)
	}
}
