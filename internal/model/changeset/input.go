package changeset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Options are the parts of a request that only a preview reads.
type Options struct {
	// Replace names servers. Rerun names unknown tasks, as TASK or SERVER/TASK.
	Replace []string `json:"replace,omitempty"`
	Rerun   []string `json:"rerun,omitempty"`
	// NoRefresh trusts the state, and logs in to no host to compare its markers.
	NoRefresh bool `json:"no_refresh,omitempty"`
	// DeleteVolumes is for the volumes of servers that are gone or going.
	DeleteVolumes bool `json:"delete_volumes,omitempty"`
	DeleteImages  bool `json:"delete_images,omitempty"`
	// ProtectedInSpec names volumes and floating IPs that a spec protects, and that has yet to be applied.
	ProtectedInSpec []string `json:"spare,omitempty"`
	// Adopt gives each server's present name or ID at Hetzner, or "" to look under its own.
	Adopt map[string]string `json:"adopt,omitempty"`
	// RecoverUID chooses between several clusters of one name to recover.
	RecoverUID string `json:"recover_uid,omitempty"`
	// Subject is the floating IP to move, the backup to restore, or the image to prune. KeepImages of each image stay.
	Subject    string `json:"subject,omitempty"`
	KeepImages int    `json:"keep_images,omitempty"`
}

// Input is everything that a preview is made from.
type Input struct {
	Operation cluster.Operation
	Options
	// WholeCluster is true if no filter narrows the request.
	WholeCluster bool
	// Force is the request's flag.
	Force bool
	State cluster.State
	// Desired is the request's, and Applied the state's. Either may be nil.
	Desired, Applied *desired.Cluster
	// ProtectedServices are those that the state's plan sets protect on.
	ProtectedServices desired.Services
	// Roster is the one that the request leads to. Selected and Known go by its indexes.
	Roster   []cluster.Member
	Selected dag.Set
	Records  []ServerRecord
	// Project is nil if the request needs nothing of Hetzner.
	Project *inventory.Inventory
	// LoginKeys has the login keys by the plan's names for them.
	LoginKeys      map[string]hostkey.Key
	ChangedSecrets []string
	Facts          Facts
	Manifests      Manifests
	// Publication is a dry run of what the request would publish.
	Publication publish.Report
}

// ServerRecord is what the state holds of a server.
type ServerRecord struct {
	// Host is from the server's last apply.
	Host                      desired.Host
	ProviderID                int64
	HetznerName, Address, Dir string
	HetznerLabels             map[string]string
	Volumes                   []cluster.Resource
	// AwaitsPowerOn is true if Slipway itself has yet to switch the server on.
	AwaitsPowerOn bool
	// Unfinished is true if the last apply did not get as far as the server's tasks.
	Unfinished bool
	// Unrecovered is true if a recovery has found the server, but could not read its markers.
	Unrecovered         bool
	NodeVersion         string
	Drained             bool
	PublicIP, PrivateIP string
	// UpToDate is true if the server is just as this plan has left it.
	UpToDate bool
	ledger.Ledger
	// ChangedInputs names the completed tasks whose secrets, uploads or received outputs have changed.
	ChangedInputs []string
	// Unmarked names the tasks from its image that have no completion markers yet.
	Unmarked []string
	// Observed is nil if Slipway has not tried to log in.
	Observed *HostObservation
}

// builder is a preview in the making.
type builder struct {
	Input
	out     Result
	owner   ownership.Owner
	project *inventory.Inventory
	// machines has the cloud server behind each of the roster's, or nil. orders goes by the same indexes.
	machines []*inventory.Server
	orders   []ServerWork
	// doomed has the IDs of the servers that go.
	doomed map[int64]bool
	// overtaken is true once a place has shown a mark that the state does not know.
	overtaken bool
}

// Compute returns what a request would do.
func Compute(input Input) Result {
	b := &builder{
		Input: input, owner: input.State.Owner, project: cmp.Or(input.Project, &inventory.Inventory{}), doomed: map[int64]bool{},
		machines: make([]*inventory.Server, len(input.Roster)), orders: make([]ServerWork, len(input.Roster)),
	}
	b.out.ChangeSet = ChangeSet{Cluster: b.owner.Cluster, Approval: input.State.Approval(), Changes: []Change{}, Tasks: []TaskChange{}}
	for i, known := range b.Records {
		b.machines[i] = inventory.ByID(b.project.Servers, known.ProviderID)
	}
	if b.Operation == cluster.Recover {
		b.recover()
	} else if b.Operation == cluster.List || b.checkOwner() {
		b.operate()
	}
	b.out.Work.Servers = map[string]ServerWork{}
	for i, member := range b.Roster {
		if b.Selected.Has(i) {
			b.out.Work.Servers[member.Name] = b.orders[i]
		}
	}
	if input.Project != nil {
		b.price()
		b.estimate()
	}
	return b.out
}

func (b *builder) operate() {
	switch b.Operation {
	case cluster.Apply:
		b.refresh()
		// What a stale state would plan is misleading.
		if !b.overtaken && b.out.Work.ForeignStateRefusal == "" {
			b.apply()
		}
	case cluster.Destroy:
		b.destroy()
	case cluster.Adopt:
		b.adopt()
	case cluster.BuildImage:
		b.build()
	case cluster.PruneImages:
		b.prune()
	case cluster.Restore:
		b.restore()
	case cluster.MoveFloatingIP:
		b.move()
	default:
		b.list()
	}
}

func (b *builder) change(change Change) { b.out.Changes = append(b.out.Changes, change) }

func (b *builder) setup(step Step) { b.out.Work.Setup = append(b.out.Work.Setup, step) }

func (b *builder) removal(step Step) { b.out.Work.Removals = append(b.out.Work.Removals, step) }

func (b *builder) warn(format string, args ...any) { addOnce(&b.out.Warnings, format, args...) }

func (b *builder) refuse(format string, args ...any) { addOnce(&b.out.Refusals, format, args...) }

func addOnce(lines *[]string, format string, args ...any) {
	const most = 200
	line := fmt.Sprintf(format, args...)
	if len(*lines) < most && !slices.Contains(*lines, line) {
		*lines = append(*lines, line)
	}
}

func (b *builder) cloudName(name string) string { return desired.HetznerName(b.owner.Cluster, name) }

// wanted yields the plan's selected servers that are Slipway's to make.
func (b *builder) wanted(yield func(int, *desired.Host) bool) {
	for i := range b.Desired.Servers {
		host := &b.Desired.Servers[i].Host
		if b.Selected.Has(i) && host.Hetzner != nil && !yield(i, host) {
			return
		}
	}
}

// subject names a server by its pool, so that what is true of all members is said once.
func subject(host *desired.Host) string {
	if host.Pool != "" {
		return "pool " + host.Pool
	}
	return host.Name
}

func reference(kind inventory.Kind, r inventory.Resource) cluster.Resource {
	return cluster.Resource{Kind: kind, Name: r.Name, ID: r.ID}
}
