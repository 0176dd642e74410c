package hcloudsim

import (
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Firewalls are only recorded. They filter no traffic.

const (
	firewallsPerServer  = 5
	firewallsPerProject = 50
)

// staleUseTime limits, in real time, how long a firewall counts as in use after it has lost a server.
const staleUseTime = time.Minute

// firewall lists a resource in AppliedTo only once its apply_firewall has succeeded.
type firewall struct {
	schema.Firewall
	// pending holds the resources whose apply_firewall is running.
	pending []schema.FirewallResource
	// inUseUntil is the time until which one request to delete the firewall is refused, although it lists no resource.
	inUseUntil time.Time
}

func (f *firewall) appliedOrPending() []schema.FirewallResource {
	return slices.Concat(f.AppliedTo, f.pending)
}

func (f *firewall) statusOn(s *server) string {
	if slices.ContainsFunc(f.AppliedTo, covering(s)) {
		return "applied"
	}
	return "pending"
}

func (f *firewall) remove(from schema.FirewallResource) {
	if slices.ContainsFunc(f.AppliedTo, sameResource(from)) {
		f.inUseUntil = time.Now().Add(staleUseTime)
	}
	f.AppliedTo = slices.DeleteFunc(f.AppliedTo, sameResource(from))
	f.pending = slices.DeleteFunc(f.pending, sameResource(from))
}

func firewallKind() kind[firewall, schema.Firewall] {
	return kind[firewall, schema.Firewall]{
		name:      "firewall",
		view:      viewFirewall,
		validName: shortName,
		busyCode:  "conflict",
		stored:    func(p *project) map[int64]*firewall { return p.firewalls },
		metadata:  func(f *firewall) (*string, *map[string]string) { return &f.Name, &f.Labels },
	}
}

func (c *Cloud) serveFirewalls(routes handlers) {
	actions := map[string]func(request, *firewall) response{
		"set_rules":             withBody(c.setRules),
		"apply_to_resources":    withBody(c.applyFirewall),
		"remove_from_resources": withBody(c.removeFirewall),
	}
	firewallKind().serve(routes, decoded(c.createFirewall), deleteFirewall, actions)
}

func serverResource(id int64) schema.FirewallResource {
	return schema.FirewallResource{Type: "server", Server: &schema.FirewallResourceServer{ID: id}}
}

func sameResource(a schema.FirewallResource) func(schema.FirewallResource) bool {
	return func(b schema.FirewallResource) bool {
		sameServer := a.Server != nil && pointsTo(b.Server, *a.Server)
		sameSelector := a.LabelSelector != nil && pointsTo(b.LabelSelector, *a.LabelSelector)
		return a.Type == b.Type && (sameServer || sameSelector)
	}
}

func covering(s *server) func(schema.FirewallResource) bool {
	return func(to schema.FirewallResource) bool {
		if to.Type == "server" {
			return to.Server.ID == s.ID
		}
		return s.public() && selects(to.LabelSelector.Selector, s.Labels)
	}
}

func (p *project) firewallsOf(s *server) []int64 {
	return idsWhere(p.firewalls, func(f *firewall) bool {
		return slices.ContainsFunc(f.appliedOrPending(), covering(s))
	})
}

func viewFirewall(p *project, f *firewall) schema.Firewall {
	v := f.Firewall
	v.AppliedTo = append([]schema.FirewallResource{}, f.AppliedTo...)
	for i, to := range v.AppliedTo {
		selected := func(s *server) bool { return to.Type == "label_selector" && covering(s)(to) }
		for _, id := range idsWhere(p.servers, selected) {
			v.AppliedTo[i].AppliedToResources = append(v.AppliedTo[i].AppliedToResources, serverResource(id))
		}
	}
	return v
}

type firewallRequest struct {
	schema.Firewall
	ApplyTo []schema.FirewallResource `json:"apply_to"`
}

func (c *Cloud) createFirewall(r request, o firewallRequest) response {
	f := &firewall{Firewall: schema.Firewall{
		ID:      c.nextID(),
		Name:    o.Name,
		Labels:  orEmpty(o.Labels),
		Created: time.Now().UTC(),
		Rules:   append([]schema.FirewallRule{}, o.Rules...),
	}}
	checks := []response{
		firewallKind().check(r.project, o.Name, o.Labels, nil),
		checkRules(f.Rules),
		r.project.checkApplying(f, o.ApplyTo),
	}
	for _, refusal := range checks {
		if refusal.refused() {
			return refusal
		}
	}
	if len(r.project.firewalls) >= firewallsPerProject {
		return overLimit("firewall_limit", "firewall limit reached")
	}

	r.project.firewalls[f.ID] = f
	rules := c.startAction(r, actionSpec{
		command: "set_firewall_rules",
		locks:   ref("firewall", f.ID),
		undo:    func() { f.Rules = []schema.FirewallRule{} },
	})
	actions := append([]schema.Action{rules}, c.startApplyActions(r, f, o.ApplyTo)...)
	return firewallKind().created(r, f, fieldOf("actions", actions))
}

func deleteFirewall(r request, f *firewall) response {
	// Counting the refusal, and not timing it, makes every client meet it, and none wait for long.
	isStale := len(f.appliedOrPending()) == 0 && time.Now().Before(f.inUseUntil)
	if isStale {
		f.inUseUntil = time.Time{}
	}
	if isStale || len(f.appliedOrPending()) > 0 {
		return refuse("resource_in_use", "firewall with ID "+decimal(f.ID)+" is still in use")
	}
	delete(r.project.firewalls, f.ID)
	return noContent()
}

func (c *Cloud) setRules(r request, f *firewall, change schema.Firewall) response {
	if change.Rules == nil {
		return invalid("rules", "is required")
	}
	refusal := checkRules(change.Rules)
	if refusal.refused() {
		return refusal
	}
	action := c.startAction(r, actionSpec{
		command: "set_firewall_rules",
		locks:   ref("firewall", f.ID),
		work:    noError(func() { f.Rules = change.Rules }),
	})
	return object(http.StatusCreated, fieldOf("actions", []schema.Action{action}))
}

func tooManyFirewalls() response {
	return overLimit("firewalls_per_server", "a server can have five firewalls")
}

func (p *project) checkApplying(f *firewall, resources []schema.FirewallResource) response {
	for i, to := range resources {
		isServer := to.Type == "server" && to.Server != nil
		switch {
		case !isServer && (to.Type != "label_selector" || to.LabelSelector == nil || to.LabelSelector.Selector == ""):
			return invalid("apply_to", "must be a server or a label selector")
		case isServer && p.servers[to.Server.ID] == nil:
			return refuse("firewall_resource_not_found", "server not found")
		case isServer && !p.servers[to.Server.ID].public():
			return refuse("private_net_only_server", "the server has no public interface")
		case slices.ContainsFunc(resources[:i], sameResource(to)):
			return refuse("server_already_added", "the resource is named twice")
		case slices.ContainsFunc(f.appliedOrPending(), sameResource(to)):
			return refuse("firewall_already_applied", "the firewall is already applied to the resource")
		}
		for _, s := range p.servers {
			has := p.firewallsOf(s)
			if covering(s)(to) && len(has) >= firewallsPerServer && !slices.Contains(has, f.ID) {
				return tooManyFirewalls()
			}
		}
	}
	return response{}
}

// applyAction returns the action that applies the firewall to one of its pending resources.
func (f *firewall) applyAction(to schema.FirewallResource) actionSpec {
	var related []schema.ActionResourceReference
	if to.Server != nil {
		related = ref("server", to.Server.ID)
	}
	return actionSpec{
		command: "apply_firewall",
		related: related,
		locks:   ref("firewall", f.ID),
		work: func() error {
			if !slices.ContainsFunc(f.pending, sameResource(to)) {
				return codedError("firewall_resource_not_found")
			}
			f.pending = slices.DeleteFunc(f.pending, sameResource(to))
			f.AppliedTo = append(f.AppliedTo, to)
			return nil
		},
		undo: func() { f.remove(to) },
	}
}

func (c *Cloud) startApplyActions(r request, f *firewall, resources []schema.FirewallResource) []schema.Action {
	actions := []schema.Action{}
	for _, to := range resources {
		f.pending = append(f.pending, to)
		actions = append(actions, c.startAction(r, f.applyAction(to)))
	}
	return actions
}

func (c *Cloud) applyFirewall(
	r request,
	f *firewall,
	wanted schema.FirewallActionApplyToResourcesRequest,
) response {
	refusal := r.project.checkApplying(f, wanted.ApplyTo)
	if refusal.refused() {
		return refusal
	}
	return object(http.StatusCreated, fieldOf("actions", c.startApplyActions(r, f, wanted.ApplyTo)))
}

func (c *Cloud) removeFirewall(
	r request,
	f *firewall,
	wanted schema.FirewallActionRemoveFromResourcesRequest,
) response {
	for _, from := range wanted.RemoveFrom {
		isDeleted := from.Server != nil && r.project.servers[from.Server.ID] == nil
		if !isDeleted && slices.ContainsFunc(f.AppliedTo, sameResource(from)) {
			continue
		}
		if from.Server != nil {
			s := r.project.servers[from.Server.ID]
			if s != nil && slices.ContainsFunc(f.AppliedTo, covering(s)) {
				return refuse("firewall_managed_by_label_selector", "the firewall is applied by a label selector")
			}
		}
		return refuse("firewall_resource_not_found", "the firewall is not applied to the resource")
	}

	actions := []schema.Action{}
	for _, from := range wanted.RemoveFrom {
		action := c.startAction(r, actionSpec{
			command: "remove_firewall",
			locks:   ref("firewall", f.ID),
			work:    noError(func() { f.remove(from) }),
		})
		actions = append(actions, action)
	}
	return object(http.StatusCreated, fieldOf("actions", actions))
}
