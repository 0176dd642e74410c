package bundle

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/client/sshkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
)

const maxParallelLogins = 8

// askForNeededPassphrases unlocks each IdentityFile that some host cannot do without. ssh asks only for a key that a
// host accepts, but a worker has no terminal. So the command finds out beforehand whether the other keys are enough.
func (b *Bundle) askForNeededPassphrases(ctx context.Context, keys *keyLoader) {
	unlocked := map[string]loginKey{}
	for _, name := range slices.Sorted(maps.Keys(b.keys)) {
		key := b.keys[name]
		path := key.lockedFile
		if path == "" || b.logsInWithout(ctx, key, keys.operator) {
			continue
		}

		if _, ok := unlocked[path]; !ok {
			var err error
			unlocked[path], err = keys.askAndDecrypt(path, sshkey.ReadIdentity(path).Content)
			if err != nil {
				keys.problems.Add(document.Position{File: path}, "%v", err)
			}
		}
		key.private = unlocked[path].private
		b.keys[name] = key
	}
}

// logsInWithout reports whether this machine can log in wherever a locked key would be offered. It runs nothing there.
func (b *Bundle) logsInWithout(ctx context.Context, locked loginKey, operator Operator) bool {
	keyring, credentials, err := b.LocalCredentials(operator)
	if err != nil {
		return false
	}
	pool := sshconn.NewPool(keyring)
	isLocked := func(hop sshtarget.Hop) bool { return hop.Key.Public == locked.Public }

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelLogins)
	tried := 0
	for _, server := range b.Desired.Servers {
		var state protocol.ServerState
		state.SetHost(server.Host, credentials.KeysFor(server.Host))
		hops := state.Target().WithBastions()
		i := slices.IndexFunc(hops, isLocked)
		if i >= 0 {
			tried++
			group.Go(func() error { return tryLogin(ctx, pool, hops[i]) })
		}
	}
	return group.Wait() == nil && tried > 0
}

func tryLogin(ctx context.Context, pool *sshconn.Pool, hop sshtarget.Hop) error {
	others, err := pool.Keyring().PublicKeys(ctx, hop.Key)
	if err != nil || len(others) == 0 {
		return errors.Join(errors.New("there is no other key"), err)
	}
	// A tunnel opens no session, which a bastion may not allow.
	tunnel, err := pool.Tunnel(ctx, sshtarget.Target{Hop: hop})
	if err == nil {
		tunnel.Close()
	}
	return err
}
