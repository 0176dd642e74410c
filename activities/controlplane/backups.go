package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway/slipway/internal/client/backup"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// onStore opens the folder that the last apply has named.
func (a *activities) onStore(ctx context.Context, clusterName string, do func(backup.Store, *desired.Backups) error) error {
	state, err := entity.Cluster(ctx, a.client, clusterName)
	if err != nil {
		return err
	}
	if state.UnlessDestroyed().Desired == "" {
		return failure.Permanent.Errorf("cluster %s has not been applied; run slipway apply", clusterName)
	}
	p, err := a.blobs.Desired(ctx, clusterName, state.Desired)
	if err != nil {
		return err
	}
	settings := cmp.Or(p.Kubernetes, &desired.Kubernetes{}).Backups
	if settings == nil {
		return failure.Permanent.Errorf("cluster %s has no place for backups; set kubernetes.backups.folder, and apply", clusterName)
	}
	store := backup.Store{Cluster: clusterName, UID: state.UID}
	if settings.Server == "" {
		store.Folder = backup.LocalFolder(settings.Folder)
		return do(store, settings)
	}
	server, err := entity.Server(ctx, a.client, clusterName, settings.Server, protocol.StatusFilter{})
	if err != nil {
		return err
	}
	if server.HostKey == "" {
		return failure.Permanent.Errorf("backups go to %s, which has not been reached yet; apply that server first", settings.Server)
	}
	session, err := a.shell.Pool().Session(ctx, server.Target())
	if err != nil {
		return fmt.Errorf("backups go to %s: %s", settings.Server, failure.Message(err))
	}
	release := sync.OnceFunc(func() { session.Release(ctx.Err() != nil) })
	defer release()
	defer context.AfterFunc(ctx, release)()
	files, err := session.SFTP()
	if err != nil {
		return failure.Permanent.Errorf("backups go to %s, which offers no SFTP; add the subsystem to its sshd: %v", settings.Server, err)
	}
	store.Folder = backup.SFTPFolder{Client: files, Path: settings.Folder}
	return do(store, settings)
}

func (a *activities) listBackups(ctx context.Context, clusterName string) (backups []cluster.Backup, err error) {
	err = a.onStore(ctx, clusterName, func(store backup.Store, _ *desired.Backups) (err error) {
		backups, err = store.Backups()
		return err
	})
	return backups, failure.Permanent.Wrap(err)
}

func (a *activities) takeBackup(ctx context.Context, clusterName string) (taken cluster.Backup, err error) {
	err = a.onStore(ctx, clusterName, func(store backup.Store, settings *desired.Backups) error {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(append([]string{string(a.key.Recipient())}, settings.Recipients...), "\n")))
		if err != nil {
			return err
		}
		err = a.onSurvivor(ctx, clusterName, "", func(server protocol.ServerState) error {
			pki, err := a.ask(ctx, server, "pki")
			if err != nil {
				return err
			}
			return a.onEtcd(ctx, server, func(etcd *clientv3.Client) (err error) {
				taken, err = snapshot(ctx, etcd, func(data io.Reader) (cluster.Backup, error) {
					return store.Save(ctx, time.Now(), data, pki, recipients)
				})
				return err
			})
		})
		if err != nil {
			return err
		}
		if err := store.Prune(ctx, settings.Keep); err != nil {
			return fmt.Errorf("backup %s was made, but older ones could not be removed: %w", taken.Name, err)
		}
		return nil
	})
	return taken, failure.Permanent.Wrap(err)
}

func snapshot(ctx context.Context, etcd *clientv3.Client, save func(io.Reader) (cluster.Backup, error)) (cluster.Backup, error) {
	// A read that needs the quorum shows that this member has all that has been written.
	reading, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	if _, err := etcd.Get(reading, "health"); err != nil {
		return cluster.Backup{}, fmt.Errorf("its etcd is not in step with a quorum: %w", err)
	}
	stream, err := etcd.Snapshot(ctx)
	if err != nil {
		return cluster.Backup{}, err
	}
	defer stream.Close()
	source := &watched{Reader: stream}
	taken, err := save(source)
	if err != nil && !source.failed && !errors.Is(err, backup.ErrDamaged) {
		err = finalError{fmt.Errorf("the backup cannot be written: %w", err)}
	}
	return taken, err
}

// watched tells a source that has failed from a place that cannot be written to.
type watched struct {
	io.Reader
	failed bool
}

func (w *watched) Read(data []byte) (int, error) {
	n, err := w.Reader.Read(data)
	w.failed = w.failed || err != nil && !errors.Is(err, io.EOF)
	return n, err
}
