package ssh

import (
	"context"
	"strconv"
	"strings"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/teamkeys"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
)

// teamKeys has the activity that maintains the spec's ssh.authorized_keys on a host.
type teamKeys struct {
	shell   shell.Shell
	blobs   *blob.Store
	keyring sshconn.Keyring
}

// sync makes the cluster's block in the login user's authorized_keys match the spec.
func (k teamKeys) sync(ctx context.Context, request protocol.TeamKeysRequest) (changed bool, err error) {
	want, err := k.blobs.Desired(ctx, request.Cluster, request.Desired)
	if err != nil {
		return false, err
	}

	// With sudo, the script would find root's file.
	target := request.Target
	target.Sudo = false
	read := shell.Call{Script: script("team_keys.sh"), Args: []string{"read"}, ReadOnly: true}
	response, err := k.shell.Run(ctx, target, read)
	if err != nil {
		return false, err
	}
	current := string(response.Payload)

	loginKeys, err := k.keyring.PublicKeys(ctx, target.Key)
	if err != nil {
		return false, failure.Permanent.Wrap(err)
	}
	updated, err := teamkeys.Update(current, request.Cluster, want.KeySets[request.KeySet], loginKeys)
	if err != nil {
		return false, failure.Permanent.Wrap(err)
	}
	if updated == current {
		return false, nil
	}

	_, err = k.shell.Run(ctx, target, shell.Call{
		Script: script("team_keys.sh"),
		Args:   []string{"write", strconv.Itoa(len(updated))},
		Stdin:  strings.NewReader(updated),
	})
	return err == nil, err
}
