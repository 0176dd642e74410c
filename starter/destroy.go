package starter

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) destroyCommand() *cobra.Command {
	request := protocol.Request{Operation: cluster.Destroy}
	var detach bool
	command := &cobra.Command{
		Use:     "destroy",
		GroupID: "build",
		Short:   "Delete what the cluster owns at Hetzner, and forget its existing hosts",
		Long: `Delete what the cluster owns at Hetzner, and list what still costs money. Volumes and images stay,
unless a flag says otherwise. With --server or --exclude, shared resources and the cluster's state stay too.
An existing host is never deleted: Slipway removes its own folder there, and forgets the host.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.onCluster(ctx, func(t *target) error { return t.destroy(ctx, request, detach) })
		},
	}
	a.addClusterFlag(command)
	a.addFilterFlags(command, &request.Filter)
	addDetachFlag(command, &detach)
	addDeleteVolumesFlag(command, &request.Options)
	addDeleteImagesFlag(command, &request.Options)
	command.Flags().BoolVar(&request.Force, "force", false, "accept a token that sees nothing of the cluster, and take all that it does not see for gone")
	return command
}

func addDeleteImagesFlag(command *cobra.Command, options *changeset.Options) {
	command.Flags().BoolVar(&options.DeleteImages, "delete-images", false, "also delete the cluster's images")
}

func (t *target) destroy(ctx context.Context, request protocol.Request, detach bool) error {
	unknown := t.active == nil && t.state.UnlessDestroyed().Generation == 0
	// With a flag for what outlives a cluster, the destroy's own plan looks at the project.
	readsProject := request.WorksWithoutState() && t.settings.HetznerToken != ""
	if unknown && !readsProject {
		if err := t.checkNothingRuns(ctx); err != nil {
			return err
		}
	}
	if unknown && !readsProject && t.state.UnlessDestroyed().UID == "" {
		return t.print(notice{Cluster: t.state.Cluster, Message: "There is nothing of cluster " + t.state.Cluster + " in this state to destroy."})
	}
	wanted, err := t.destruction(request)
	if err != nil {
		return err
	}
	return t.carryOut(ctx, wanted, detach, consent{question: "Destroy all this?"})
}

// destruction completes a request to destroy. It also heeds a protect that has been written and not yet applied.
func (t *target) destruction(request protocol.Request) (application, error) {
	state := t.state.UnlessDestroyed()
	if _, err := request.Select(cluster.Names(state.Roster)); err != nil {
		return application{}, usageError{err}
	}
	if request.DeleteImages && !request.SelectsAll() {
		return application{}, usagef("images are no server's; leave out --server and --exclude, or use slipway image prune")
	}
	state.Roster = slices.Clone(state.Roster)
	if files, err := t.specFiles(); err == nil && !slices.Contains(files, "-") {
		s, err := spec.Load(spec.Options{}, files...)
		if err == nil && s.Cluster == state.Cluster {
			state.AddProtection(&s.Desired)
			request.ProtectedInSpec = s.Desired.ProtectedNames()
		}
	}
	request.Cluster, request.RequestedBy = state.Cluster, whoAsks()
	_, err := state.SelectForDestroy(request.Filter)
	return application{request: request}, err
}

// notice is the result of a command that only has something to say.
type notice struct {
	Cluster string `json:"cluster"`
	Run     int    `json:"run,omitempty"`
	Message string `json:"message"`
}

func (n notice) Write(out io.Writer) { fmt.Fprintln(out, n.Message) }
