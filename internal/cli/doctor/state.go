package doctor

import (
	"context"
	"errors"

	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/service/embedded"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
)

// checkState reads the whole of the embedded server's database, and checks that the key decrypts this very cluster.
// Other commands check only that it decrypts some cluster.
func checkState(ctx context.Context, c *target.Cluster) error {
	if !c.Session.IsEmbedded() {
		return nil
	}
	dir, err := session.OpenStateDir(c.Settings)
	if err != nil {
		return err
	}
	if err := dir.CheckFiles(); err != nil {
		return err
	}
	if err := embedded.CheckIntegrity(ctx, dir.DatabasePath()); err != nil {
		return dir.WithRecoverySteps(err)
	}

	key, err := dir.Key()
	if err != nil {
		return err
	}
	if c.State.HashKey == "" || c.State.Destroyed {
		return nil
	}
	if _, err := key.Open(c.State.HashKey); err != nil {
		return dir.WrongKeyError()
	}
	return nil
}

// explainConnectionFailure returns the damage in the embedded server's database if there is any, and otherwise the
// connection's own error.
func explainConnectionFailure(ctx context.Context, s settings.Settings, connectErr error) error {
	if s.Temporal.Address != "" {
		return connectErr
	}
	dir, err := session.OpenStateDir(s)
	if err != nil {
		return connectErr
	}
	// The server does this check too when it starts, so the connection's error has its result.
	if err := dir.CheckFiles(); err != nil {
		return connectErr
	}

	err = embedded.CheckIntegrity(ctx, dir.DatabasePath())
	_, isDamaged := errors.AsType[*statedir.DatabaseError](err)
	if isDamaged {
		return dir.WithRecoverySteps(err)
	}
	return connectErr
}
