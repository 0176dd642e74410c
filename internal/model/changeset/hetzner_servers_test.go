package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

const oneServerSpec = `hetzner: {location: fsn1}
servers: {a: {type: cx23, image: debian-12, tasks: [os]}}`

func TestCreatingServers(t *testing.T) {
	retire := func(name string) option {
		return func(in *Input) { in.Project.FindType(name).Locations = nil }
	}
	runCases(t, oneServerSpec, []testCase{
		{
			name:    "a new cluster",
			isNew:   true,
			changes: []string{created("a")},
			check: func(t *testing.T, result Result) {
				create := result.Work.Servers["a"].Create
				assert.Equal(t, []string{"cx23"}, create.Types)
				assert.EqualValues(t, sshKeyID, create.SSHKey.ID, "the key in the project is borrowed")
			},
		},
		{
			name:    "a higher count",
			before:  webSpec,
			edits:   []string{"count: 2", "count: 3"},
			changes: []string{created("web-3")},
		},
		{
			name:   "a server outside the filter",
			before: webSpec,
			edits:  []string{"count: 2", "count: 3"},
			given:  []option{selecting("web-1")},
		},
		{
			name:    "a server that was deleted by hand",
			given:   []option{deletedByHand(1)},
			changes: []string{created("a") + "; server 1 no longer exists, so its tasks start afresh"},
			warning: "what was on the disk of server 1 is gone",
			check:   func(t *testing.T, result Result) { assert.EqualValues(t, 1, result.Work.Servers["a"].GoneID) },
		},
		{
			name:    "a create request whose reply was lost",
			given:   []option{func(in *Input) { in.Records[0].HetznerID = 0 }},
			changes: []string{"adopt server shop-a: made by an order whose reply was lost"},
		},
		{
			name:    "fallback types",
			isNew:   true,
			edits:   []string{"type: cx23", "type: cx23, fallback_types: [cx33]"},
			changes: []string{"create server shop-a: cx23 or else cx33, debian-12, fsn1"},
		},
		{
			name:    "a retired type with a fallback",
			isNew:   true,
			edits:   []string{"type: cx23", "type: cx13, fallback_types: [cx23]"},
			given:   []option{retire("cx13")},
			changes: []string{created("a")},
			warning: "cx13 has been retired",
		},
		{name: "a retired type", isNew: true, given: []option{retire("cx23")}, refusal: "cx23 has been retired"},
		{name: "a retired type that a server has already", given: []option{retire("cx23")}},
		{
			name:    "a type that the location does not offer",
			isNew:   true,
			given:   []option{func(in *Input) { in.Project.FindType("cx23").Locations = []string{"ash"} }},
			refusal: "not offered in fsn1; choose another type, or one of ash",
		},
		{name: "an unknown type", isNew: true, edits: []string{"cx23", "cx24"}, refusal: `no server type "cx24"`},
		{name: "an unknown location", isNew: true, edits: []string{"fsn1", "fsn2"}, refusal: `did you mean "fsn1"`},
		{name: "an unknown image", isNew: true, edits: []string{"debian-12", "debian-2"}, refusal: `no image "debian-2"`},
		{name: "no image for Arm", isNew: true, edits: []string{"cx23", "cax11"}, refusal: "for arm servers"},
		{
			name:    "a fallback with another architecture",
			isNew:   true,
			edits:   []string{"type: cx23", "type: cx23, fallback_types: [cax11]"},
			refusal: "fallback type cax11",
		},
		{
			name:    "an image that is larger than the disk",
			isNew:   true,
			given:   []option{func(in *Input) { in.Project.Images[0].Disk = 80 }},
			refusal: "needs a disk of 80 GB",
		},
	})
}

func TestTheLoginKeyIsUploadedOnce(t *testing.T) {
	in := newInput(t, "", webSpec)
	in.Project.SSHKeys = nil
	in.LoginKeys = map[string]hostkey.Key{"": "ssh-ed25519 AAAA"}

	work := Compute(in).Work

	if assert.Len(t, work.Setup, 1) {
		assert.Equal(t, "ssh-ed25519 AAAA", work.Setup[0].PublicKey)
		assert.Equal(t, work.Setup[0].Resource, work.Servers["web-1"].Create.SSHKey)
		assert.Equal(t, work.Setup[0].Resource, work.Servers["web-2"].Create.SSHKey)
	}
}

func TestChangingServers(t *testing.T) {
	switchOff := func(in *Input) { in.Project.Servers[0].Status = "off" }
	runCases(t, oneServerSpec, []testCase{
		{name: "no difference", check: func(t *testing.T, result Result) { assert.True(t, result.IsEmpty()) }},
		{
			name:    "a larger type",
			edits:   []string{"cx23", "cx33"},
			changes: []string{"change server shop-a: resize from cx23 to cx33, which restarts it"},
			check: func(t *testing.T, result Result) {
				assert.Equal(t, ServerWork{ResizeTo: "cx33", StatusBefore: "running"}, result.Work.Servers["a"])
				assert.Equal(t, 3*euro, result.Changes[0].Monthly)
			},
		},
		{name: "a type that is among the fallbacks", edits: []string{"type: cx23", "type: cx33, fallback_types: [cx23]"}},
		{name: "a smaller disk", edits: []string{"cx23", "cx13"}, refusal: "smaller than its own 40 GB"},
		{name: "another architecture", edits: []string{"cx23", "cax11"}, refusal: "another architecture"},
		{name: "an unknown type", edits: []string{"cx23", "cx24"}, refusal: `no server type "cx24"`},
		{
			name:    "another location",
			edits:   []string{"fsn1", "nbg1"},
			warning: "its location is fsn1, but the spec says nbg1",
			check: func(t *testing.T, result Result) {
				assert.Equal(t, "change settings shop", result.Changes[0].String())
			},
		},
		{name: "another image", edits: []string{"debian-12", "debian-13"}, warning: "slipway apply --replace a"},
		{
			name:  "an image that no longer exists",
			edits: []string{"debian-12", "debian-13"},
			given: []option{func(in *Input) { in.Project.Servers[0].Image = "" }},
		},
		{
			name:    "new labels",
			edits:   []string{"tasks:", "labels: {tier: web}, tasks:"},
			changes: []string{"change server shop-a: set its labels"},
		},
		{
			name:  "labels that others have added",
			given: []option{func(in *Input) { in.Project.Servers[0].Labels["x"] = "1" }},
		},
		{
			name:    "protection",
			edits:   []string{"tasks:", "protect: true, tasks:"},
			changes: []string{"change server shop-a: protect from deletion"},
		},
		{name: "protection set by hand", given: []option{func(in *Input) { in.Project.Servers[0].Protected = true }}},
		{
			name:    "a new name",
			edits:   []string{"{a: {", "{b: {renamed_from: a, "},
			changes: []string{"change server shop-b: rename from shop-a"},
		},
		{name: "switched off by hand", given: []option{switchOff}, warning: "a is off at Hetzner"},
		{
			name:    "switched off by Slipway",
			given:   []option{switchOff, func(in *Input) { in.Records[0].AwaitsPowerOn = true }},
			changes: []string{"change server shop-a: switch it on"},
		},
		{
			name:    "an unfinished run",
			given:   []option{func(in *Input) { in.Records[0].Unfinished = true }},
			changes: []string{"change server shop-a: finish what the last run left undone"},
		},
		{
			name:    "a recovery that could not read the markers",
			given:   []option{func(in *Input) { in.Records[0].Unrecovered = true }},
			refusal: "run slipway state recover again",
		},
	})
}

func TestReplacingServers(t *testing.T) {
	runCases(t, oneServerSpec, []testCase{
		{
			name:    "by name",
			given:   []option{replacing("a")},
			changes: []string{replaced("a")},
			check:   func(t *testing.T, result Result) { assert.EqualValues(t, 1, result.Work.Servers["a"].ReplaceID) },
		},
		{name: "an unknown name", given: []option{replacing("b")}, refusal: "--replace takes a selected Hetzner server"},
		{
			name:    "a server outside the filter",
			before:  webSpec,
			given:   []option{replacing("web-2"), selecting("web-1")},
			refusal: "--replace takes a selected Hetzner server",
		},
		{
			name:    "protected in the spec",
			edits:   []string{"tasks:", "protect: true, tasks:"},
			given:   []option{replacing("a")},
			refusal: "protect is set on a",
		},
		{
			name:    "protected until this apply",
			before:  edited(oneServerSpec, "tasks:", "protect: true, tasks:"),
			edits:   []string{"protect: true, ", ""},
			given:   []option{replacing("a")},
			refusal: "protect is set on a",
		},
	})
}

func TestRemovingServers(t *testing.T) {
	shrink := []string{"count: 2", "count: 1"}
	addOrphan := func(in *Input) {
		orphan := inventory.Server{Resource: ownResource(50, "old"), Price: euro}
		in.Project.Servers = append(in.Project.Servers, orphan)
	}
	runCases(t, webSpec, []testCase{
		{
			name:    "a lower count",
			edits:   shrink,
			changes: []string{deleted("web-2", 2)},
			check:   func(t *testing.T, result Result) { assert.True(t, result.Work.RemoveServers.Has(1)) },
		},
		{name: "outside the filter", edits: shrink, given: []option{selecting("web-1")}},
		{
			name:    "protected in the state",
			before:  edited(webSpec, "tasks:", "protect: true, tasks:"),
			edits:   shrink,
			refusal: "web-2 has left the spec, but protect is set on it",
		},
		{
			name:    "protected by hand",
			edits:   shrink,
			given:   []option{func(in *Input) { in.Project.Servers[1].Protected = true }},
			refusal: "protected at Hetzner",
		},
		{
			name:    "already gone",
			edits:   shrink,
			given:   []option{deletedByHand(2)},
			changes: []string{"forget host web-2: its server is gone already"},
		},
		{
			name:    "never created",
			edits:   shrink,
			given:   []option{deletedByHand(2), func(in *Input) { in.Records[1] = ServerRecord{} }},
			changes: []string{"forget host web-2: nothing was made"},
		},
		{
			name:    "created by a request whose reply was lost",
			edits:   shrink,
			given:   []option{func(in *Input) { in.Records[1].HetznerID = 0 }},
			changes: []string{deleted("web-2", 2)},
		},
		{
			name:    "without the cluster's labels",
			edits:   shrink,
			given:   []option{func(in *Input) { in.Project.Servers[1].Labels = nil }},
			changes: []string{"forget host web-2: its server is left as it is"},
			warning: "does not carry the cluster's labels",
		},
		{
			name:    "a pool that was renamed without renamed_from",
			edits:   []string{"web: {count: 2", "app: {count: 1"},
			changes: []string{created("app-1"), deleted("web-1", 1), deleted("web-2", 2)},
			warning: "renamed_from: web",
		},
		{
			name:  "a labelled server that the state does not know",
			given: []option{addOrphan},
			changes: []string{
				"delete server shop-old: it has the cluster's labels, but no place in it; all the data on its disk",
			},
			steps: []string{"delete server shop-old"},
		},
		{name: "such a server under a filter", given: []option{addOrphan, selecting("web-1")}},
		{
			name:    "such a server that is protected",
			given:   []option{addOrphan, func(in *Input) { in.Project.Servers[2].Protected = true }},
			warning: "server shop-old is protected at Hetzner",
		},
		{name: "someone else's server", given: []option{withForeignServer}},
	})
}

func TestGoldenImages(t *testing.T) {
	goldenSpec := "images: {base: {type: cx23, image: debian-12}}\n" + edited(oneServerSpec, "debian-12", "base")
	withTask := goldenImage(11, "base")
	withTask.Labels[ownership.LabelTaskPrefix+"os"] = "content"
	unfinished := goldenImage(12, "base")
	unfinished.Available = false
	foreign := goldenImage(13, "base")
	foreign.Labels = otherClusterLabels()
	foreign.Labels[ownership.LabelImage] = "base"

	runCases(t, goldenSpec, []testCase{
		{name: "not built", isNew: true, refusal: "run slipway image build base"},
		{
			name:    "the newest available build of the cluster",
			isNew:   true,
			given:   []option{withImages(goldenImage(10, "base"), withTask, unfinished, foreign)},
			changes: []string{"create server shop-a: cx23, base (ID 11), fsn1"},
			check: func(t *testing.T, result Result) {
				assert.Equal(t, []BakedTask{{Task: "os", Content: "content"}}, result.Work.Servers["a"].Create.BakedTasks)
				assert.Contains(t, result.Tasks[0].Reason, "since the image was built")
			},
		},
		{
			name: "a server from an older build",
			given: []option{withImages(goldenImage(10, "base"), withTask), func(in *Input) {
				in.Project.Servers[0].Image = ""
				in.Project.Servers[0].ImageID = 10
			}},
		},
		{
			name: "a server from a lost reply has only the tasks of its own image",
			given: []option{withImages(goldenImage(10, "base"), withTask), func(in *Input) {
				in.Project.Servers[0].ImageID = 10
				in.Records[0].HetznerID = 0
			}},
			changes: []string{"adopt server shop-a: made by an order whose reply was lost"},
			check:   func(t *testing.T, result Result) { assert.Empty(t, result.Work.Servers["a"].Create.BakedTasks) },
		},
	})
}
