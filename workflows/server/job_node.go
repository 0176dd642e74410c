package server

import (
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// tendNode does what slipway node asks.
func (j *job) tendNode(ctx workflow.Context) error {
	action := j.Run.NodeAction
	if action == protocol.RebootAction {
		return j.reboot(ctx)
	}
	if j.Run.Drain == nil {
		return failure.Permanent.Errorf("the last apply named no kubeconfig; set kubernetes.version or kubernetes.kubeconfig, and apply")
	}
	if err := j.awaitUnpaused(ctx); err != nil {
		return err
	}
	found, err := j.cordon(ctx, protocol.CordonRequest{Uncordon: action == protocol.UncordonAction, Temporary: action == protocol.DrainAction})
	switch {
	case err != nil:
		return err
	case !found:
		return failure.Permanent.Errorf("Kubernetes has no node called %s; see slipway node list", strings.Join(j.node().Names, " or "))
	case action == protocol.DrainAction:
		return j.drain(ctx, false)
	}
	j.server.LogServerEvent(string(action)+"ed its node", j.cause(ctx))
	return nil
}

func (j *job) reboot(ctx workflow.Context) (err error) {
	if j.server.HostKey == "" {
		return failure.Permanent.Errorf("the server has not been made yet; run slipway apply first")
	}
	if err := j.takeTurn(ctx); err != nil {
		return err
	}
	// Asking first also shows that the host can be reached, before anything is drained.
	if j.BootIDBefore == "" {
		j.BootIDBefore, err = j.bootID(ctx, "")
		if err != nil {
			return err
		}
	}
	if j.BootIDAfter == "" {
		if err := j.vacate(ctx, false); err != nil {
			return err
		}
	}
	err = wf.Poll(ctx, &j.WaitingFor, func() (publish.Wait, error) {
		boot, err := j.bootID(ctx, j.BootIDBefore)
		if err != nil || boot == j.BootIDBefore {
			return publish.Wait{Reason: "the reboot", Limit: time.Duration(j.server.Host.SSH.ConnectTimeout)}, err
		}
		j.BootIDAfter = boot
		return publish.Wait{}, nil
	})
	if err != nil {
		return err
	}
	j.server.LogServerEvent("rebooted", j.cause(ctx))
	// A server that is no node has nothing to wait for.
	if j.NodeDrained && !j.server.Cordoned {
		j.NodeDrained = false
	}
	return j.comeBack(ctx)
}

// bootID reboots the host if it still has the given one.
func (j *job) bootID(ctx workflow.Context, former string) (string, error) {
	var boot string
	err := j.sshPatience().Retry(ctx, func() (err error) {
		boot, err = wf.Execute(ctx, wf.Options("ask "+j.server.Name+" for its boot ID"), protocol.RebootHost, protocol.RebootRequest{Target: j.server.Target(), BootID: former})
		// A host that is going down or coming up turns logins away.
		if former != "" && failure.KindOf(err) == failure.Permanent {
			err = failure.Unreachable.Errorf("%s", failure.Message(err))
		}
		return err
	})
	return boot, err
}
