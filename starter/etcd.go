package starter

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *app) etcdCommand() *cobra.Command {
	command := groupCommand("etcd", "steer", "Back up and restore the data of a cluster that Slipway has built")
	var identity string
	restore := a.etcdSubcommand("restore [BACKUP]", "Put a backup, by default the newest, in the place of etcd's data", cobra.MaximumNArgs(1),
		func(t *target, ctx context.Context, args []string) error {
			return t.restore(ctx, strings.Join(args, ""), identity)
		})
	restore.Flags().StringVar(&identity, "identity", "", "an age key `file`, for a backup that the workers' key does not open")
	command.AddCommand(
		a.etcdSubcommand("backup", "Make a backup now", cobra.NoArgs, (*target).backUp),
		a.etcdSubcommand("list", "List the backups, newest first", cobra.NoArgs, func(t *target, ctx context.Context, _ []string) error {
			backups, err := t.backups(ctx)
			if err != nil {
				return err
			}
			return t.print(render.Backups{Cluster: t.state.Cluster, Backups: backups})
		}),
		restore,
	)
	return command
}

func (a *app) etcdSubcommand(use, short string, accepts cobra.PositionalArgs, run func(*target, context.Context, []string) error) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: accepts,
		RunE: func(command *cobra.Command, args []string) error {
			return a.onCluster(command.Context(), func(t *target) error { return run(t, command.Context(), args) })
		},
	}
	a.addClusterFlag(command)
	return command
}

func (t *target) backups(ctx context.Context) ([]cluster.Backup, error) {
	return ask[[]cluster.Backup](ctx, t, protocol.ListBackupsWorkflow, "backups/"+t.state.Cluster, t.state.Cluster)
}

func (t *target) backUp(ctx context.Context, _ []string) error {
	taken, err := ask[cluster.Backup](ctx, t, protocol.BackupWorkflow, protocol.BackupID(t.state.Cluster), t.state.Cluster)
	if err != nil {
		return err
	}
	return t.print(render.Backups{Cluster: t.state.Cluster, Backups: []cluster.Backup{taken}})
}

func (t *target) restore(ctx context.Context, name, identity string) error {
	backups, err := t.backups(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, backup := range backups {
		names = append(names, backup.Name)
	}
	newest, found := cluster.NewestBackup(backups, t.state.UID)
	name = strings.TrimSuffix(filepath.Base(name), ".db.age")
	switch {
	case len(names) == 0:
		return fmt.Errorf("there is no backup of %s in kubernetes.backups.folder", t.state.Cluster)
	case name == "." && !found:
		return usagef("all backups were made by another cluster called %s; to restore one, name it; see slipway etcd list",
			t.state.Cluster)
	case name == ".":
		name = newest.Name
	case !slices.Contains(names, name):
		return usagef("there is no backup %q; see slipway etcd list", name)
	}
	request := protocol.Request{Cluster: t.state.Cluster, Operation: cluster.Restore, Detail: name, RequestedBy: whoAsks()}
	request.Subject = name
	if identity != "" {
		request.Identity, err = t.sealFile(ctx, identity)
		if err != nil {
			return err
		}
	}
	return t.carryOut(ctx, application{request: request}, false, consent{question: "Restore it?"})
}

func (t *target) sealFile(ctx context.Context, path string) (seal.Sealed, error) {
	content, err := fileio.Read(path, fileio.MaxKeyBytes)
	if err != nil {
		return "", usagef("--identity: %w", err)
	}
	recipient, err := t.session.Recipient(ctx)
	if err != nil {
		return "", err
	}
	content, err = text.Decode(content)
	if err != nil {
		return "", usagef("--identity: %s: %w", path, err)
	}
	return recipient.Seal(text.NormalizeNewlines(content))
}
