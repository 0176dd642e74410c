package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	maxEnrollmentRules = 100
	maxPrefix          = 56
)

// templates returns a member for each way in which a machine can come in. They go through all the checks that servers do,
// and are then lifted out of the plan.
func (l *loader) templates() []member {
	section := l.file.Enrollment
	if !section.Valid {
		return nil
	}
	if len(section.V.Rules) > maxEnrollmentRules {
		l.problems.Add(section.V.Rules[maxEnrollmentRules].At, "over the limit of %d rules; join some", maxEnrollmentRules)
		return nil
	}
	members := []member{{name: desired.DefaultTemplate, at: section.At(), prefix: "node", pool: &pool{}, own: &server{}}}
	for _, entry := range l.file.Pools {
		// A control plane is never made by a pool's say-so.
		p := l.hostPools[entry.Key]
		if p != nil && p.Role.Over(l.file.Classes.ByKey()[p.Class.V].V.Role).V != desired.RoleControlPlane && len(entry.Key) <= maxPrefix {
			members = append(members, member{name: desired.PoolTemplate(entry.Key), at: entry.At, prefix: entry.Key, poolName: entry.Key, pool: p, own: &server{}, joined: true})
		}
	}
	for i, entry := range section.V.Rules {
		rule := &section.V.Rules[i].V
		l.checkName("rule", entry.Key, entry.At, new(identifier))
		m := member{name: desired.RuleTemplate(entry.Key), at: entry.At, pool: &pool{}, own: &server{Class: rule.Class, traits: rule.traits}}
		m.own.SSH.AuthorizedKeys = rule.AuthorizedKeys.Over(rule.SSH.AuthorizedKeys)
		m.prefix = cmp.Or(string(rule.NodeIDPrefix.V), rule.Pool.V, entry.Key)
		if !rule.NodeIDPrefix.IsSet() && new(namePrefix).UnmarshalText([]byte(m.prefix)) != nil {
			m.prefix = "node"
		}
		l.join(&m, rule.Pool)
		members = append(members, m)
	}
	return members
}

// liftTemplates moves the templates, which come last, from the plan's servers to its enrollment.
func (l *loader) liftTemplates(members []member) {
	first := slices.IndexFunc(members, func(m member) bool { return m.prefix != "" })
	if first < 0 {
		return
	}
	p := &l.spec.Desired
	p.Enrollment = &desired.Enrollment{URL: strings.TrimRight(string(l.file.Enrollment.V.URL.V), "/"), Rules: l.rules()}
	for i := first; i < len(members); i++ {
		p.Enrollment.Templates = append(p.Enrollment.Templates, l.lift(i, members[i]))
	}
	for i := range p.Barriers {
		barrier := &p.Barriers[i]
		barrier.SetServers(slices.DeleteFunc(barrier.Servers, func(s int) bool { return s >= first }))
		if barrier.Required > len(barrier.Servers) {
			l.problems.Add(l.file.Enrollment.At(), "the dependency on %s needs more servers than the spec lists, and machines that may enroll do not count; lower require, or leave it out", barrier.Label)
		}
	}
	p.Servers, l.spec.SSHAccess, l.spec.TemplateSSHAccess = p.Servers[:first], l.spec.SSHAccess[:first:first], l.spec.SSHAccess[first:]
}

func (l *loader) lift(index int, m member) desired.ServerTemplate {
	p := &l.spec.Desired
	template := desired.ServerTemplate{Server: p.Servers[index], Prefix: m.prefix, Instances: map[string]desired.Instance{}}
	// One key cannot be that of every machine.
	template.SSH.Trust, template.SSH.PrivateIP = hostkey.Trust{}, false
	if template.IsControlPlane() {
		l.problems.Add(m.at, "%s would make control planes of a cluster that Slipway builds, which must join in a known order; list each under servers, with its machine_id", m.subject())
	}
	for i, barrier := range p.Barriers {
		if slices.Contains(barrier.Servers, index) {
			template.Barriers = append(template.Barriers, i)
		}
	}
	for i := range p.Services {
		service := &p.Services[i]
		at := slices.IndexFunc(service.Instances, func(i desired.Instance) bool { return i.Server == m.name })
		if at >= 0 {
			template.Instances[service.Name] = service.Instances[at]
			service.Instances = slices.Delete(service.Instances, at, at+1)
		}
	}
	return template
}

func (l *loader) rules() (rules []desired.EnrollmentRule) {
	for _, entry := range l.file.Enrollment.V.Rules {
		r, keys := entry.V, []string{}
		for _, key := range r.AuthorizedKeys.V {
			keys = append(keys, string(key.V))
		}
		rules = append(rules, desired.EnrollmentRule{
			Name: entry.Key, Priority: int(r.Priority.V), MatchLabels: textMap(r.MatchLabels), HostnamePrefix: string(r.HostnamePrefix.V),
			IPPrefixes: texts(r.IPPrefixes), Pool: r.Pool.V, Class: r.Class.V, Role: string(r.Role.V), Labels: textMap(r.Labels),
			NixProfile: string(r.NixProfile.V), InstallPlan: r.InstallPlan.planned(), Services: texts(r.Services),
			AuthorizedKeys: keys, NodeIDPrefix: string(r.NodeIDPrefix.V),
		})
	}
	slices.SortFunc(rules, func(a, b desired.EnrollmentRule) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return rules
}

// Enroll adds the machines that have phoned home.
func (s *Spec) Enroll(machines []desired.Machine) error {
	next, orphans := s.Desired.WithMachines(machines)
	if len(orphans) > 0 {
		return fmt.Errorf("%s enrolled by %s, which has left the spec; put that back, list the server with machine_id: %s, or run slipway node remove %[1]s",
			orphans[0].Name, strings.Replace(orphans[0].Template, ":", " ", 1), orphans[0].ID)
	}
	for _, server := range next.Servers[len(s.Desired.Servers):] {
		at := slices.IndexFunc(next.Enrollment.Templates, func(t desired.ServerTemplate) bool { return t.Name == server.Template })
		s.SSHAccess = append(s.SSHAccess, s.TemplateSSHAccess[at])
		for _, task := range server.Tasks {
			if dir, saves := s.SaveDirs[[2]string{server.Template, next.Tasks[task].Name}]; saves {
				s.SaveDirs[[2]string{server.Name, next.Tasks[task].Name}] = strings.ReplaceAll(dir, server.Template, server.Name)
			}
		}
	}
	s.Desired = *next
	return nil
}
