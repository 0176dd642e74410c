package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/servers"
	"github.com/slipway/slipway/internal/spec/source"
)

// ExtractTemplates moves the enrollment templates from the end of the cluster's servers to its Enrollment. Each takes
// along its place in barriers and services, which a machine gets back when it enrolls.
func ExtractTemplates(in *source.Input, cluster *desired.Cluster, members []*servers.Member) {
	first := slices.IndexFunc(members, (*servers.Member).IsTemplate)
	if first < 0 {
		return
	}

	section := in.File.Enrollment
	cluster.Enrollment = &desired.Enrollment{
		URL:   strings.TrimRight(string(section.V.URL.V), "/"),
		Rules: convertRules(section.V.Rules),
	}
	for index := first; index < len(members); index++ {
		m := members[index]
		template := extractTemplate(cluster, index, m.NamePrefix)
		if template.IsControlPlane() {
			in.Problems.Add(m.At,
				"%s would make control planes of a cluster that Slipway builds, which must join in a known order; "+
					"list each under servers, with its machine_id",
				m.Subject())
		}
		cluster.Enrollment.Templates = append(cluster.Enrollment.Templates, template)
	}

	isTemplate := func(server int) bool { return server >= first }
	for i := range cluster.Barriers {
		barrier := &cluster.Barriers[i]
		barrier.SetServers(slices.DeleteFunc(barrier.Servers, isTemplate))
		if barrier.Required > len(barrier.Servers) {
			in.Problems.Add(section.At(),
				"the dependency on %s needs more servers than the spec lists, and machines that may enroll do not count; "+
					"lower require, or leave it out",
				barrier.Label)
		}
	}
	cluster.Servers = cluster.Servers[:first]
}

// extractTemplate converts the server at index to a template, and removes its instances from the services.
func extractTemplate(cluster *desired.Cluster, index int, namePrefix string) desired.ServerTemplate {
	template := desired.ServerTemplate{
		Server:    cluster.Servers[index],
		Prefix:    namePrefix,
		Instances: map[string]desired.Instance{},
	}
	// Each machine reports its own host key and one address, so these two inherited settings cannot apply.
	template.SSH.Trust = hostkey.Trust{}
	template.SSH.PrivateIP = false

	for i, barrier := range cluster.Barriers {
		if slices.Contains(barrier.Servers, index) {
			template.Barriers = append(template.Barriers, i)
		}
	}

	isOnTemplate := func(instance desired.Instance) bool { return instance.Server == template.Name }
	for i := range cluster.Services {
		service := &cluster.Services[i]
		position := slices.IndexFunc(service.Instances, isOnTemplate)
		if position >= 0 {
			template.Instances[service.Name] = service.Instances[position]
			service.Instances = slices.Delete(service.Instances, position, position+1)
		}
	}
	return template
}

// convertRules returns the rules in the order in which they are tried: by descending priority, and then by name.
func convertRules(entries document.Map[schema.EnrollmentRule]) []desired.EnrollmentRule {
	var rules []desired.EnrollmentRule
	for _, entry := range entries {
		rules = append(rules, convertRule(entry.Key, entry.V))
	}
	slices.SortFunc(rules, func(a, b desired.EnrollmentRule) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return rules
}

func convertRule(name string, rule schema.EnrollmentRule) desired.EnrollmentRule {
	authorizedKeys := make([]string, len(rule.AuthorizedKeys.V))
	for i, key := range rule.AuthorizedKeys.V {
		authorizedKeys[i] = string(key.V)
	}
	return desired.EnrollmentRule{
		Name:           name,
		Priority:       int(rule.Priority.V),
		MatchLabels:    schema.StringMap(rule.MatchLabels),
		HostnamePrefix: string(rule.HostnamePrefix.V),
		IPPrefixes:     schema.Strings(rule.IPPrefixes),
		Pool:           rule.Pool.V,
		Class:          rule.Class.V,
		Role:           string(rule.Role.V),
		Labels:         schema.StringMap(rule.Labels),
		NixProfile:     string(rule.NixProfile.V),
		InstallPlan:    rule.InstallPlan.Desired(),
		Services:       schema.Strings(rule.Services),
		AuthorizedKeys: authorizedKeys,
		NodeIDPrefix:   string(rule.NodeIDPrefix.V),
	}
}
