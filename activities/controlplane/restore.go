package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/client/backup"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *activities) restore(ctx context.Context, restore protocol.RestoreRequest) (protocol.None, error) {
	_, nodes, err := entity.Nodes(ctx, a.client, restore.Cluster)
	if err != nil {
		return protocol.None{}, err
	}
	nodes = slices.DeleteFunc(nodes, func(s protocol.ServerState) bool {
		return !s.HasJoined() || !s.Host.IsControlPlane() && restore.Stage != protocol.RestartKubelets
	})
	if len(nodes) == 0 {
		return protocol.None{}, failure.Permanent.Errorf("no control plane has joined the cluster, so there is nowhere to restore to")
	}
	if restore.Stage == protocol.StageSnapshot {
		return protocol.None{}, a.stage(ctx, restore, nodes)
	}
	return protocol.None{}, each(nodes, func(server protocol.ServerState) error {
		script := "etcd_restore.sh"
		if restore.Stage == protocol.RestartKubelets {
			script = "control_plane.sh"
		}
		answer, _, err := a.shell.Run(ctx, server.Target(), nil, script, string(restore.Stage), restore.Nonce)
		if answer == "waiting" {
			return failure.NotReady.Errorf("its control plane is still stopping")
		}
		return err
	})
}

// each does something on all servers, whichever fail, and returns the first failure with its server's name.
func each(servers []protocol.ServerState, do func(protocol.ServerState) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, server := range servers {
		group.Go(func() error {
			if err := do(server); err != nil {
				return cmp.Or(failure.KindOf(err), failure.Permanent).Errorf("%s: %s", server.Name, failure.Message(err))
			}
			return nil
		})
	}
	return group.Wait()
}

// stage makes the same new cluster on every control plane, out of the members that there are now.
func (a *activities) stage(ctx context.Context, restore protocol.RestoreRequest, servers []protocol.ServerState) error {
	keys := a.key.File()
	if restore.Identity != "" {
		more, err := a.key.Open(restore.Identity)
		if err != nil {
			return failure.Permanent.Wrap(err)
		}
		keys = append(keys, more...)
	}
	identities, err := age.ParseIdentities(bytes.NewReader(keys))
	if err != nil {
		return failure.Permanent.Errorf("--identity names a file that holds no age key")
	}
	var members []string
	var mutex sync.Mutex
	err = each(servers, func(server protocol.ServerState) error {
		member, _, err := a.shell.Run(ctx, server.Target(), nil, "etcd_restore.sh", "describe")
		mutex.Lock()
		defer mutex.Unlock()
		members = append(members, member)
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(members)
	return failure.Permanent.Wrap(a.onStore(ctx, restore.Cluster, func(store backup.Store, _ *desired.Backups) error {
		return each(servers, func(server protocol.ServerState) error {
			snapshot, err := store.OpenSnapshot(restore.Backup, identities)
			if err != nil {
				return err
			}
			defer snapshot.Close()
			// etcdutl checks the snapshot's own checksum, so one that breaks off is refused there.
			_, _, err = a.shell.Run(ctx, server.Target(), snapshot, "etcd_restore.sh", "stage", restore.Nonce, strings.Join(members, ","))
			return err
		})
	}))
}
