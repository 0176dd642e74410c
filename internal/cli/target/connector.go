// Package target works out which cluster and which servers a command is about, and connects to that cluster's state.
//
// Start with Connector, whose With methods hand a command its Cluster. Specs finds and loads the spec, and Selection
// resolves --server, --pool and --exclude.
package target

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/commands"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/internal/store/runs"
)

// Connector connects a command to the cluster that its flags name.
type Connector struct {
	Console     *console.Console
	Settings    settings.Settings
	StartWorker session.StartWorker

	// Specs is --file, ClusterName is --cluster, and OnConflict is --wait or --supersede.
	Specs       Specs
	ClusterName string
	OnConflict  runs.ConflictPolicy

	// keepAlive, once set, keeps an on-demand server running between two of the command's connections.
	keepAlive *session.Session
}

// Close releases what the connector still holds when the command ends.
func (c *Connector) Close() {
	if c.keepAlive != nil {
		c.keepAlive.Close()
	}
}

// SessionConfig returns the configuration with which this command opens a session.
func (c *Connector) SessionConfig() session.Config {
	return session.Config{Settings: c.Settings, StartWorker: c.StartWorker}
}

// HasOnlyClusterName reports whether --cluster is given in place of a spec.
func (c *Connector) HasOnlyClusterName() bool { return c.ClusterName != "" && len(c.Specs.Files) == 0 }

// WithCluster is for a command that needs only to know which cluster is meant. It takes that from --cluster, or else
// from the spec, which may be invalid in every other respect.
func (c *Connector) WithCluster(ctx context.Context, command func(*Cluster) error) error {
	if c.HasOnlyClusterName() {
		return c.withNamedCluster(ctx, command)
	}

	paths, err := c.Specs.Paths()
	if err != nil {
		return exit.Usagef("%w; or name the cluster with --cluster", err)
	}
	identity, err := spec.Identify(paths...)
	if err != nil {
		return err
	}
	return c.WithClusterOf(ctx, identity, command)
}

func (c *Connector) withNamedCluster(ctx context.Context, command func(*Cluster) error) error {
	if err := spec.CheckClusterName(c.ClusterName); err != nil {
		return exit.Usagef("--cluster: %w", err)
	}
	return c.connect(ctx, spec.Identity{Cluster: c.ClusterName}, func(cluster *Cluster) error {
		if cluster.State.UID == "" && cluster.Active == nil {
			return fmt.Errorf(
				"there is no cluster %s in this state; check the name, and SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS",
				c.ClusterName)
		}
		return command(cluster)
	})
}

// WithClusterOf is for a command that has read a spec or a saved plan. The cluster need not exist yet.
func (c *Connector) WithClusterOf(ctx context.Context, identity spec.Identity, command func(*Cluster) error) error {
	if c.ClusterName != "" && c.ClusterName != identity.Cluster {
		return exit.Usagef("--cluster says %s, but the spec is for %s; give only one of them",
			c.ClusterName, identity.Cluster)
	}
	return c.connect(ctx, identity, func(cluster *Cluster) error {
		// A destroyed cluster may be built again for another environment.
		if !cluster.State.Destroyed {
			if err := cluster.State.CheckEnvironment(identity.Environment); err != nil {
				return err
			}
		}
		return command(cluster)
	})
}

// connect opens a session, reads the cluster's state, and calls command. With --wait, it calls command once no run is
// under way, and calls it again if another run starts first.
func (c *Connector) connect(ctx context.Context, identity spec.Identity, command func(*Cluster) error) error {
	connection, err := c.openSession(ctx, identity)
	if err != nil {
		return err
	}
	defer connection.Close()
	if err := connection.CheckWorker(ctx); err != nil {
		return err
	}

	watchCtx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	go connection.WatchDisk(watchCtx, func(err error) { c.Console.Say("waiting: %v", err) })

	loaded, err := runs.LoadCluster(ctx, connection, connection.Workers, identity.Cluster)
	if err != nil {
		return err
	}
	cluster := &Cluster{
		Cluster:  loaded,
		Console:  c.Console,
		Session:  connection,
		Settings: c.Settings,
		Launcher: runs.Launcher{Cluster: loaded, Operator: c.Console, OnConflict: c.OnConflict},
		Commands: commands.Client{
			Temporal: connection,
			Blobs:    loaded.Blobs,
			Cluster:  identity.Cluster,
			Say:      c.Console.Say,
		},
	}
	return cluster.Launcher.WaitThen(ctx, func() error { return command(cluster) })
}

func (c *Connector) openSession(ctx context.Context, identity spec.Identity) (*session.Session, error) {
	if err := c.PinTemporal(identity); err != nil {
		return nil, err
	}
	return session.Open(ctx, c.SessionConfig())
}

// PinTemporal has the command use the Temporal that a spec names, and refuses settings that name another.
func (c *Connector) PinTemporal(identity spec.Identity) error {
	if err := c.Settings.PinTemporal(identity.TemporalAddress, identity.TemporalNamespace); err != nil {
		return exit.Usage(err)
	}
	return nil
}

// LoadSpecWithEnrolled loads the spec and adds the machines that have enrolled as its servers. It connects to Temporal
// only for a spec that has an enrollment section.
func (c *Connector) LoadSpecWithEnrolled(ctx context.Context, options spec.Options) (*spec.Spec, error) {
	loaded, err := c.Specs.Load(options)
	if err != nil {
		return nil, err
	}
	if loaded.Desired.Enrollment == nil {
		return loaded, nil
	}

	// The command is about to connect again, and should not have to start the embedded server twice.
	if c.keepAlive == nil {
		c.keepAlive, err = c.openSession(ctx, loaded.Identity)
		if err != nil {
			return nil, err
		}
	}

	err = c.WithClusterOf(ctx, loaded.Identity, func(cluster *Cluster) error {
		registry, err := entity.Fleet(ctx, cluster.Session, cluster.State)
		if err != nil {
			return err
		}
		if err := loaded.Enroll(registry.EnrolledMachines()); err != nil {
			return exit.Usage(err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return loaded, nil
}
