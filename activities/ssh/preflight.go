package ssh

import (
	"context"
	"fmt"
	"os"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
)

// preflight has the activity that checks, before a run changes anything, that this worker has what the run needs.
type preflight struct {
	blobs       *blob.Store
	keyring     sshconn.Keyring
	allowsLocal bool
}

// checkWorker checks the login keys and the tasks of the selected servers. It returns the public keys with which
// Hetzner servers are to be created, by their names in the desired state.
func (p preflight) checkWorker(
	ctx context.Context, request protocol.CheckWorkerRequest,
) (map[string]hostkey.Key, error) {
	want, err := p.blobs.Desired(ctx, request.Cluster, request.Desired)
	if err != nil {
		return nil, err
	}
	credentials, err := p.blobs.Credentials(ctx, request.Cluster, request.Credentials)
	if err != nil {
		return nil, err
	}

	check := workerCheck{
		preflight:    p,
		want:         want,
		publicKeys:   map[string]hostkey.Key{},
		checkedTasks: map[int]bool{},
	}
	hetznerKeys := map[string]hostkey.Key{}
	for _, server := range dag.Pick(request.Selected, want.Servers) {
		var state protocol.ServerState
		state.SetHost(server.Host, credentials.KeysFor(server.Host))
		if err := check.server(ctx, server, state.Target().Hop); err != nil {
			return nil, failure.Permanent.Errorf("%s: %v", server.Name, err)
		}
		if server.Hetzner != nil {
			hetznerKeys[server.SSH.Key] = check.publicKeys[keyID(state.Keys.Host)]
		}
	}
	return hetznerKeys, nil
}

// workerCheck checks each key and each task once, however many servers share it.
type workerCheck struct {
	preflight
	want *desired.Cluster
	// publicKeys is indexed by keyID.
	publicKeys   map[string]hostkey.Key
	checkedTasks map[int]bool
}

func (c workerCheck) server(ctx context.Context, server desired.Server, host sshtarget.Hop) error {
	for i, hop := range host.WithBastions() {
		if err := c.keyring.CheckProxyCommand(hop); err != nil {
			return err
		}
		// Any other login is only tried, because some hosts ask for no key.
		isAtHetzner := i == 0 && server.Hetzner != nil
		if !hop.Key.IsNamed() && !isAtHetzner {
			continue
		}
		if err := c.key(ctx, hop.Key); err != nil {
			return err
		}
	}

	for _, index := range server.Tasks {
		if c.checkedTasks[index] {
			continue
		}
		c.checkedTasks[index] = true
		if err := c.task(&c.want.Tasks[index]); err != nil {
			return err
		}
	}
	return nil
}

// key checks that the worker can sign with a key, and records its public half.
func (c workerCheck) key(ctx context.Context, login sshtarget.LoginKey) error {
	id := keyID(login)
	if c.publicKeys[id] != "" {
		return nil
	}
	public, err := c.keyring.FirstPublicKey(ctx, login)
	c.publicKeys[id] = public
	return err
}

// keyID is equal for equal logins, which cannot be the keys of a map themselves.
func keyID(login sshtarget.LoginKey) string { return fmt.Sprintf("%#v", login) }

func (c workerCheck) task(task *desired.Task) error {
	willRun := task.Operation != ""
	if willRun && task.Local && !c.allowsLocal {
		return fmt.Errorf("%s has mode local, which this worker does not allow; start it with --allow-local", task.Name)
	}
	if !task.Operation.IsInstallOrUpdate() {
		return nil
	}

	for _, upload := range task.Uploads {
		info, err := os.Stat(upload.Source)
		if err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf(
				"%s uploads %s, which is not a file on the worker; put it there, or correct source", task.Name, upload.Source)
		}
	}
	return nil
}
