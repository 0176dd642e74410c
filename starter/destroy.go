package starter

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/bundle"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/text"
)

func (a *app) destroyCommand() *cobra.Command {
	var filter cluster.Filter
	var detach bool
	command := &cobra.Command{
		Use:     "destroy",
		GroupID: "build",
		Short:   "Delete the cluster's servers, and forget its existing hosts",
		Long: `Delete the Hetzner servers and SSH keys that Slipway made for the cluster.

An existing host is never deleted: Slipway removes its own folder there, and forgets the host.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.onCluster(ctx, func(t *target) error { return t.destroy(ctx, filter, detach) })
		},
	}
	a.addClusterFlag(command)
	a.addFilterFlags(command, &filter)
	addDetachFlag(command, &detach)
	return command
}

func (t *target) destroy(ctx context.Context, filter cluster.Filter, detach bool) error {
	if t.active == nil && (t.state.UID == "" || t.state.Destroyed) {
		return t.print(notice{Cluster: t.state.Cluster, Message: "There is nothing of cluster " + t.state.Cluster + " in this state to destroy."})
	}
	if err := t.checkDetach(detach); err != nil {
		return err
	}
	// A destroy that will be refused must not supersede anything first.
	if _, err := t.doomed(filter); err != nil {
		return err
	}
	request := protocol.Request{Cluster: t.state.Cluster, Operation: cluster.Destroy, Filter: filter, RequestedBy: whoAsks()}
	workflowID, err := t.launch(ctx, request, func(request *protocol.Request) error { return t.approveDestroy(ctx, request) })
	if err != nil {
		return err
	}
	return t.finish(ctx, request, workflowID, detach, nil)
}

// doomed returns the names of the servers to destroy. It also heeds a protect that has been written and not yet applied.
func (t *target) doomed(filter cluster.Filter) ([]string, error) {
	if _, err := filter.Select(cluster.Names(t.state.Roster)); err != nil {
		return nil, usageError{err}
	}
	state := t.state
	state.Roster = slices.Clone(state.Roster)
	if files, err := t.specFiles(); err == nil && !slices.Contains(files, "-") {
		if s, err := spec.Load(spec.Options{}, files...); err == nil && s.Cluster == state.Cluster {
			state.Protect(&s.Plan)
		}
	}
	selected, err := state.SelectForDestroy(filter)
	return dag.Pick(selected, cluster.Names(state.Roster)), err
}

// approveDestroy shows what would go, asks, and ties the answer to the state that was shown.
func (t *target) approveDestroy(ctx context.Context, request *protocol.Request) error {
	names, err := t.doomed(request.Filter)
	if err != nil {
		return err
	}
	servers, err := t.servers(ctx, request.Filter)
	if err != nil {
		return err
	}
	t.say("This destroys %s of cluster %s:", text.Count(len(names), "server"), t.state.Cluster)
	for _, server := range servers {
		t.say("  %s: %s", server.Name, fate(server))
	}
	if len(names) == len(t.state.Roster) {
		t.say("The cluster's state goes too, and any SSH key that it put in its Hetzner project.")
	}
	if err := t.confirm(ctx, "Destroy them?"); err != nil {
		return err
	}
	inCloud := t.state.Project.Bound() || slices.ContainsFunc(t.state.Roster, func(member cluster.Member) bool { return member.Cloud })
	if request.Approval = t.state.Approval(); t.settings.Token == "" || !inCloud {
		return nil
	}
	sealing, err := t.sealing(ctx)
	if err == nil {
		request.Credentials, err = bundle.StoreToken(ctx, t.blobs, request.Cluster, sealing)
	}
	return err
}

func fate(server protocol.ServerState) string {
	switch {
	case server.ProviderID != 0:
		return fmt.Sprintf("delete Hetzner server %s (ID %d, %s) and all its data", server.CloudName, server.ProviderID, server.PublicIP)
	case server.CloudName != "":
		return "delete Hetzner server " + server.CloudName + ", if it was made"
	case server.Dir != "":
		return fmt.Sprintf("keep the host %s; remove %s there", server.PublicIP, server.Dir)
	}
	return "forget it; nothing was made"
}

// notice is the result of a command that only has something to say.
type notice struct {
	Cluster string `json:"cluster"`
	Run     int    `json:"run,omitempty"`
	Message string `json:"message"`
}

func (n notice) Write(out io.Writer) { fmt.Fprintln(out, n.Message) }
