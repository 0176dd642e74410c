package ssh

import (
	"context"
	"fmt"
	"os"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (a *activities) checkWorker(ctx context.Context, check protocol.CheckWorkerRequest) (map[string]hostkey.Key, error) {
	p, err := a.blobs.Desired(ctx, check.Cluster, check.Desired)
	if err != nil {
		return nil, err
	}
	credentials, err := a.blobs.Credentials(ctx, check.Cluster, check.Credentials)
	if err != nil {
		return nil, err
	}
	public, tasks := map[protocol.LoginKey]hostkey.Key{}, map[int]bool{}
	forCloud := map[string]hostkey.Key{}
	for _, server := range dag.Pick(check.Selected, p.Servers) {
		keys := credentials.KeysFor(server.Host)
		err := a.checkKey(ctx, keys.Host, public)
		if err == nil && server.SSH.Bastion != nil {
			err = a.checkKey(ctx, keys.Bastion, public)
		}
		for _, index := range server.Tasks {
			if err == nil && !tasks[index] {
				tasks[index], err = true, a.checkTask(&p.Tasks[index])
			}
		}
		if err != nil {
			return nil, failure.Permanent.Errorf("%s: %v", server.Name, err)
		}
		if server.Hetzner != nil {
			forCloud[server.SSH.Key] = public[keys.Host]
		}
	}
	return forCloud, nil
}

// checkKey notes the public half of a key that the worker can sign with.
func (a *activities) checkKey(ctx context.Context, key protocol.LoginKey, public map[protocol.LoginKey]hostkey.Key) error {
	if public[key] != "" {
		return nil
	}
	signers, done, err := a.keys.Signers(ctx, key)
	if err == nil {
		done()
		public[key] = hostkey.PlainKeyOf(signers[0].PublicKey())
	}
	return err
}

func (a *activities) checkTask(task *desired.Task) error {
	if task.Local && task.Operation != "" && a.shell.localDir == "" {
		return fmt.Errorf("%s has mode local, which this worker does not allow; start it with --allow-local", task.Name)
	}
	for _, upload := range task.Uploads {
		info, err := os.Stat(upload.Source)
		if task.Operation.IsInstallOrUpdate() && (err != nil || !info.Mode().IsRegular()) {
			return fmt.Errorf("%s uploads %s, which is not a file on the worker; put it there, or correct source", task.Name, upload.Source)
		}
	}
	return nil
}
