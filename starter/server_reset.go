package starter

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/service/statedir"
)

func (a *app) serverResetCommand() *cobra.Command {
	const short = "Move the database and the key aside, when one is lost and there is no backup"
	return a.embeddedCommand("reset", short, cobra.NoArgs, func(ctx context.Context, dir statedir.Dir, _ []string) error {
		a.say("This sets aside the state of every cluster in %s. It touches no server.", dir)
		if err := a.confirm(ctx, "Set the state aside?"); err != nil {
			return err
		}
		release, err := holdState(ctx, dir)
		if err != nil {
			return err
		}
		defer release()
		done := stateReset{StateDir: string(dir)}
		done.Replaced, err = dir.Reset()
		if err != nil {
			return err
		}
		return a.print(done)
	})
}

// holdState keeps any server from opening the database.
func holdState(ctx context.Context, dir statedir.Dir) (release func(), err error) {
	soon, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	release, err = dir.LockExclusive(soon, statedir.ServerLock)
	if err != nil {
		return nil, fmt.Errorf("a server has %s open; run slipway server stop first", dir)
	}
	return release, nil
}

type stateReset struct {
	StateDir string `json:"state_dir"`
	Replaced string `json:"replaced,omitempty"`
}

func (s stateReset) Write(out io.Writer) {
	if s.Replaced != "" {
		fmt.Fprintf(out, "The state that was there is now in %s.\n", s.Replaced)
	}
	fmt.Fprintf(out, "%s holds no state. Next, for each cluster: slipway state recover\n", s.StateDir)
}
