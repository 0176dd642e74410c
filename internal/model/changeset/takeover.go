package changeset

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

const hostKeysUnknown = "host keys: each is pinned as the host presents it; compare the fingerprints with the hosts' own"

// adopt takes over servers that no cluster owns, with those of their volumes that have the spec's names.
func (b *builder) adopt() {
	taken := map[int64]bool{}
	for i, host := range b.wanted {
		server := b.adoptee(host)
		known := b.Records[i]
		switch {
		case server == nil:
			continue
		case b.machines[i] != nil && b.machines[i] != server:
			b.refuse("%s has a server already, with ID %d; destroy that first, or adopt under another name", host.Name, known.ProviderID)
		case taken[server.ID] || known.ProviderID != server.ID && slices.Contains(b.machines, server):
			b.refuse("server %s is another of the cluster's servers; to give it a new name, use renamed_from", server.Name)
		case server.Labels[ownership.LabelCluster] != "" && !b.owner.Owns(server.Labels):
			b.refuse("%v", b.owner.Check("server "+server.Name, server.Labels))
		}
		change := Change{Action: Adopt, Kind: inventory.KindServer, Name: server.Name, ID: server.ID, Details: []string{"as " + host.Name + "; from then on destroy deletes it"}}
		name := b.cloudName(host.Name)
		if name != server.Name {
			change.Details = append(change.Details, "rename it to "+name)
			if inventory.ByName(b.project.Servers, name) != nil {
				b.refuse("another server is called %s already; rename that one", name)
			}
		}
		if !b.mine(server.Resource) {
			change.Monthly = b.serverPrice(server)
		}
		b.orders[i].AdoptID, taken[server.ID] = server.ID, true
		b.change(change)
		b.adoptVolumes(i, host, server)
	}
	for i, server := range b.Desired.Servers {
		if b.Selected.Has(i) && server.Hetzner == nil {
			b.change(Change{Action: Adopt, Kind: KindHost, Name: server.Name, Details: []string{"the existing host at " + server.Address + "; nothing is run on it"}})
		}
	}
	if len(taken) > 0 {
		b.warn("a primary IP that was made apart from its server outlives it, and Slipway neither deletes nor lists it")
	}
	b.out.Unknown = []string{hostKeysUnknown, "what is installed: tasks are pending, and the next apply runs them, unless slipway sync --confirm or state set completes them"}
}

func (b *builder) adoptee(host *desired.Host) *inventory.Server {
	words := []string{b.cloudName(host.Name), host.Name}
	given := b.Adopt[host.Name]
	if given != "" {
		words = []string{given}
	}
	var names []string
	for _, word := range words {
		for i, server := range b.project.Servers {
			names = append(names, server.Name)
			if server.HasNameOrID(word) {
				return &b.project.Servers[i]
			}
		}
	}
	b.refuse("the project has no server %q to adopt as %s%s; name it as %[2]s=NAME", words[0], host.Name, text.Suggest(words[0], slices.Compact(slices.Sorted(slices.Values(names)))))
	return nil
}

func (b *builder) adoptVolumes(i int, host *desired.Host, server *inventory.Server) {
	for _, wanted := range host.Hetzner.Volumes {
		step := b.volumeStep(host, wanted)
		at := slices.IndexFunc(b.project.Volumes, func(v inventory.Volume) bool {
			names := []string{step.Name, wanted.Name, wanted.RenamedFrom, desired.VolumeName(server.Name, wanted.Name)}
			return v.Server == server.ID && v.Labels[ownership.LabelCluster] == "" && slices.Contains(names, v.Name)
		})
		if at < 0 {
			continue
		}
		actual := b.project.Volumes[at]
		step.Verb, step.ID, step.AllowAdoption, step.Volume.Size = VerbEnsure, actual.ID, true, actual.Size
		b.orders[i].Volumes = append(b.orders[i].Volumes, step)
		b.change(Change{Action: Adopt, Kind: step.Kind, Name: actual.Name, ID: actual.ID, Monthly: b.volumePrice(actual), Details: []string{"as " + step.Name}})
	}
}

// recover takes on the UID in the labels, at an epoch that shuts out whatever held it before.
func (b *builder) recover() {
	if !b.chooseOwner() {
		return
	}
	b.out.Work.RecoveredOwner = b.owner
	for _, r := range b.everything() {
		if !b.owner.Owns(r.Labels) {
			continue
		}
		i := slices.IndexFunc(b.Desired.Servers, func(s desired.Server) bool {
			renamed := s.RenamedFrom != "" && b.cloudName(s.RenamedFrom) == r.Name && inventory.ByName(b.project.Servers, b.cloudName(s.Name)) == nil
			return r.kind == inventory.KindServer && s.Hetzner != nil && (b.cloudName(s.Name) == r.Name || renamed)
		})
		change := Change{Action: Adopt, Kind: r.kind, Name: r.Name, ID: r.ID}
		if i >= 0 {
			b.orders[i].AdoptID, b.orders[i].Volumes = r.ID, b.attachedTo(r.ID)
		} else if r.kind == inventory.KindServer && !slices.ContainsFunc(b.Records, func(k ServerRecord) bool { return k.ProviderID == r.ID }) {
			change.Details = []string{"it is not in the spec, so the next plan offers to delete it"}
		}
		b.change(change)
		b.setup(Step{Verb: VerbRelabel, Resource: reference(r.kind, r.Resource)})
	}
	for i, server := range b.Desired.Servers {
		if server.Hetzner == nil {
			b.change(Change{Action: Adopt, Kind: KindHost, Name: server.Name, Details: []string{"read its markers at " + server.Address}})
		} else if b.orders[i].AdoptID == 0 && b.machines[i] == nil {
			b.warn("%s has no server in the project, so the next plan offers to make it", server.Name)
		}
	}
	b.out.Unknown = []string{
		"outputs: a task that needs one fails until its producer has run again", hostKeysUnknown,
		"RFC 2136 records and nginx balancers: the next apply finds those that the spec has, and a destroy before it leaves them",
		"whether Kubernetes was initialised", "tasks that started and left no completion marker: they run again only by name, with apply --rerun",
	}
}

func (b *builder) attachedTo(server int64) (volumes []Step) {
	for _, volume := range b.project.Volumes {
		if volume.Server == server && b.owner.Owns(volume.Labels) {
			volumes = append(volumes, Step{Resource: cluster.Resource{Kind: inventory.KindVolume, Name: volume.Name, ID: volume.ID, Address: volume.Device}})
		}
	}
	return volumes
}

func (b *builder) chooseOwner() bool {
	epochs := map[string]int{}
	for _, r := range b.namesakes() {
		epoch, _ := strconv.Atoi(r.Labels[ownership.LabelEpoch]) // A label that cannot be read counts as the lowest.
		epochs[r.Labels[ownership.LabelUID]] = max(epochs[r.Labels[ownership.LabelUID]], epoch)
	}
	uids := slices.Sorted(maps.Keys(epochs))
	uid := b.RecoverUID
	switch {
	case uid != "" && !slices.Contains(uids, uid):
		b.refuse("nothing in the project has the UID %s; it has %s", uid, cmp.Or(text.List(uids), "none of this cluster's"))
	case uid == "" && len(uids) > 1:
		b.refuse("the project holds several clusters called %s; choose one with --uid: %s", b.owner.Cluster, text.List(uids))
	case len(uids) == 0 && b.Project != nil && !slices.ContainsFunc(b.Roster, func(m cluster.Member) bool { return !m.Hetzner }):
		b.refuse("the project holds nothing of cluster %s to recover; check HCLOUD_TOKEN and the spec's name", b.owner.Cluster)
	case len(uids) == 0:
		return true
	case cmp.Or(uid, uids[0]) != b.owner.UID && slices.ContainsFunc(b.Records, func(k ServerRecord) bool { return k.ProviderID != 0 }):
		b.refuse("this state has servers of its own under another UID; recover into an empty state, with another SLIPWAY_STATE_DIR or namespace")
	default:
		b.owner.UID = cmp.Or(uid, uids[0])
		b.owner.Epoch = max(epochs[b.owner.UID], b.owner.Epoch) + 1
		return true
	}
	return false
}
