package changeset

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

const propertySeeds = 1500

// generator builds random requests: one random spec has been applied, the project has drifted, and another spec is
// wanted. The same seed gives the same input.
type generator struct {
	t     *testing.T
	specs []*desired.Cluster
}

func newGenerator(t *testing.T) generator {
	g := generator{t: t}
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		g.specs = append(g.specs, loadSpec(t, randomSpec(random)))
	}
	return g
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomSpec(random *rand.Rand) string {
	oneOf := func(choices ...string) string { return pick(random, choices...) }
	serverSettings := func() string {
		return "image: debian-12, type: " + oneOf("cx23", "cx23", "cx33") +
			oneOf(", tasks: [os]", ", tasks: [os, app]") +
			oneOf("", "", "", ", protect: true") +
			oneOf("", "", ", placement_group: g") +
			oneOf("", "", ", firewall: [{port: 80}]") +
			oneOf("", ", volumes: [{name: d, size: 10"+oneOf("", "", ", protect: true")+"}]")
	}
	network := oneOf("", ", network: 10.0.0.0/16", ", network: {range: 10.0.0.0/16, nat: a}")
	return strings.Join([]string{
		"hetzner: {location: fsn1" + network + oneOf("", ", firewall: [{port: 22}]") + "}",
		oneOf("", "floating_ips: {front: {server: a"+oneOf("", "", ", protect: true")+"}}"),
		"servers: {a: {" + serverSettings() + "}" + oneOf("", ", nas: {address: nas.test, tasks: [os]}") + "}",
		"pools: {" + oneOf("web", "web", "api") + ": {count: " + oneOf("1", "2", "3") + ", " + serverSettings() + "}}",
	}, "\n")
}

func (g generator) input(seed uint64) Input {
	random := rand.New(rand.NewPCG(seed, 2))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	applied := pick(random, g.specs...)
	want := pick(random, applied, pick(random, g.specs...), pick(random, g.specs...))
	op := pick(random, cluster.Apply, cluster.Apply, cluster.Apply, cluster.Destroy, cluster.Destroy, cluster.PruneImages)
	if op != cluster.Apply {
		want = applied
	}

	in := newInputFor(g.t, applied, want)
	operation(op)(&in)
	in.Force = oneIn(5)
	in.DeleteVolumes = oneIn(2)
	in.DeleteImages = oneIn(2)
	if oneIn(5) {
		in.Replace = []string{"a"}
	}
	if oneIn(3) {
		selecting(slices.DeleteFunc(cluster.Names(in.Roster), func(string) bool { return oneIn(3) })...)(&in)
	}
	drift(random, &in)
	return in
}

// drift changes the project behind Slipway's back.
func drift(random *rand.Rand, in *Input) {
	project := in.Project
	withForeignServer(in)
	withImages(goldenImage(801, "base"), goldenImage(802, "base"))(in)
	project.Servers = append(project.Servers, inventory.Server{Resource: ownResource(803, "orphan")})
	project.SSHKeys = append(project.SSHKeys, inventory.SSHKey{Resource: ownResource(804, "key")})
	project.Volumes = append(project.Volumes, inventory.Volume{Resource: ownResource(805, "extra"), Server: 1})
	project.Firewalls = append(project.Firewalls, inventory.Firewall{
		Resource: ownResource(806, "extra"),
		Servers:  []int64{pick[int64](random, 1, foreignServerID)},
	})
	if random.IntN(5) == 0 {
		deletedByHand(2)(in)
	}

	for _, resource := range resourcesOf(project) {
		switch random.IntN(30) {
		case 0:
			resource.Labels = nil
		case 1:
			resource.Labels = otherClusterLabels()
		case 2:
			resource.Protected = true
		case 3:
			resource.Name += "-renamed"
		}
	}
}

func resourcesOf(project *inventory.Inventory) []*inventory.Resource {
	var resources []*inventory.Resource
	for i := range project.Servers {
		resources = append(resources, &project.Servers[i].Resource)
	}
	for i := range project.Networks {
		resources = append(resources, &project.Networks[i].Resource)
	}
	for i := range project.Firewalls {
		resources = append(resources, &project.Firewalls[i].Resource)
	}
	for i := range project.PlacementGroups {
		resources = append(resources, &project.PlacementGroups[i].Resource)
	}
	for i := range project.Volumes {
		resources = append(resources, &project.Volumes[i].Resource)
	}
	for i := range project.FloatingIPs {
		resources = append(resources, &project.FloatingIPs[i].Resource)
	}
	for i := range project.SSHKeys {
		resources = append(resources, &project.SSHKeys[i].Resource)
	}
	for i := range project.Images {
		resources = append(resources, &project.Images[i].Resource)
	}
	return resources
}

func findResource(project *inventory.Inventory, id int64) *inventory.Resource {
	resources := resourcesOf(project)
	return resources[slices.IndexFunc(resources, func(r *inventory.Resource) bool { return r.ID == id })]
}

// deletedIDs returns what a run would delete. It reads only the work, as a run does, and not the changes shown.
func deletedIDs(in Input, work Work) []int64 {
	var ids []int64
	for _, step := range slices.Concat(work.Setup, work.Removals) {
		if step.Verb == VerbDelete {
			ids = append(ids, step.ID)
		}
	}
	for i, member := range in.Roster {
		serverWork := work.Servers[member.Name]
		if serverWork.ReplaceID != 0 {
			ids = append(ids, serverWork.ReplaceID)
		}

		id := in.Records[i].HetznerID
		isRemoved := work.RemoveServers.Has(i) || in.Operation == cluster.Destroy && in.Selected.Has(i)
		if isRemoved && serverWork.GoneID == 0 && inventory.ByID(in.Project.Servers, id) != nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// writtenIDs returns every existing resource that a run would write to.
func writtenIDs(in Input, work Work) []int64 {
	ids := deletedIDs(in, work)
	steps := slices.Concat(work.Setup, work.Removals)
	for i, member := range in.Roster {
		serverWork := work.Servers[member.Name]
		steps = slices.Concat(steps, serverWork.Volumes, serverWork.FloatingIPs)
		if serverWork.ResizeTo != "" || serverWork.LeaveNetworkID != 0 {
			ids = append(ids, in.Records[i].HetznerID)
		}
	}
	for _, step := range steps {
		if step.Verb != "" && step.ID != 0 {
			ids = append(ids, step.ID)
		}
		ids = append(ids, step.ServerIDs...)
	}
	return ids
}

// forEachAccepted calls check for every generated request that is not refused, since a refused one does nothing.
func forEachAccepted(t *testing.T, check func(seed uint64, in Input, result Result)) {
	g := newGenerator(t)
	deleting := 0
	for seed := range uint64(propertySeeds) {
		in := g.input(seed)
		result := Compute(in)
		if result.Err() != nil {
			continue
		}
		check(seed, in, result)
		if len(deletedIDs(in, result.Work)) > 0 {
			deleting++
		}
	}
	require.Greater(t, deleting, propertySeeds/5, "too few requests delete anything to test the property")
}

func TestNothingWithoutTheClustersLabelIsWrittenTo(t *testing.T) {
	forEachAccepted(t, func(seed uint64, in Input, result Result) {
		for _, id := range writtenIDs(in, result.Work) {
			resource := findResource(in.Project, id)
			require.Equal(t, "u", resource.Labels[ownership.LabelUID], "seed %d writes to %s", seed, resource.Name)
		}
	})
}

func TestEveryDeletionIsShownAndNeedsApproval(t *testing.T) {
	forEachAccepted(t, func(seed uint64, in Input, result Result) {
		for _, id := range deletedIDs(in, result.Work) {
			shown := slices.IndexFunc(result.Changes, func(c Change) bool { return c.ID == id && c.IsDestructive() })
			require.GreaterOrEqual(t, shown, 0, "seed %d deletes %d without showing it", seed, id)

			allButThis := result.ChangeSet
			allButThis.Changes = slices.Delete(slices.Clone(result.Changes), shown, shown+1)
			require.Contains(t, result.Unapproved(&allButThis), result.Changes[shown].String(), "seed %d", seed)
		}
	})
}

func TestNothingProtectedOrOutsideTheFilterIsDeleted(t *testing.T) {
	forEachAccepted(t, func(seed uint64, in Input, result Result) {
		ids := deletedIDs(in, result.Work)
		for _, id := range ids {
			// Hetzner cannot protect a key, so a destroy does not look at that.
			isKey := inventory.ByID(in.Project.SSHKeys, id) != nil
			require.True(t, isKey || !findResource(in.Project, id).Protected, "seed %d deletes %d", seed, id)
		}
		for i, record := range in.Records {
			if !in.Selected.Has(i) {
				require.NotContains(t, ids, record.HetznerID, "seed %d", seed)
			}
		}
	})
}

func TestAnUnreachableHostCausesNoChange(t *testing.T) {
	forEachAccepted(t, func(seed uint64, in Input, unobserved Result) {
		for i := range in.Records {
			in.Records[i].Observed = &HostObservation{Error: "timeout"}
		}

		unreachable := Compute(in)

		require.Equal(t, unobserved.Changes, unreachable.Changes, "seed %d", seed)
		require.Equal(t, unobserved.Tasks, unreachable.Tasks, "seed %d", seed)
		require.Equal(t, unobserved.Work, unreachable.Work, "seed %d", seed)
	})
}

func TestAnOvertakenStateHasNoWork(t *testing.T) {
	forEachAccepted(t, func(seed uint64, in Input, _ Result) {
		takenOver := ownResource(807, "taken-over")
		takenOver.Labels[ownership.LabelEpoch] = "2"
		in.Project.Volumes = append(in.Project.Volumes, inventory.Volume{Resource: takenOver})

		result := Compute(in)

		require.ErrorContains(t, result.Err(), "newer state", "seed %d", seed)
		require.Empty(t, result.Changes, "seed %d", seed)
		require.Empty(t, stepLines(result), "seed %d", seed)
	})
}

func TestApplyingTheAppliedSpecChangesNothing(t *testing.T) {
	for i, applied := range newGenerator(t).specs {
		result := Compute(newInputFor(t, applied, applied))

		require.True(t, result.IsEmpty(), "spec %d: %v", i, changeLines(result))
		require.Empty(t, stepLines(result), "spec %d", i)
	}
}
