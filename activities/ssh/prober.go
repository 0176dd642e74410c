package ssh

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
)

const (
	loginTimeout = 5 * time.Second
	// probeOverhead is the time allowed for logging in and sending a probe's files.
	probeOverhead = 30 * time.Second
)

// Prober checks hosts and their tasks, for the activities of a sync.
type Prober struct {
	shell    shell.Shell
	store    store
	resolver *resolver
}

// CheckLogin opens a new connection to the host, and returns an error if that fails.
func (p Prober) CheckLogin(ctx context.Context, target sshtarget.Target) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()

	p.shell.Pool.Disconnect(target)
	session, err := p.shell.Pool.Session(ctx, target)
	if err == nil {
		session.Release(false)
		return nil
	}
	// A dial can report its timeout a moment before the context does, so the clock is asked.
	deadline, _ := ctx.Deadline()
	if !time.Now().Before(deadline) {
		return timeoutError(target, loginTimeout)
	}
	return err
}

// WriteMarkers is the activity of that name, as a function.
func (p Prober) WriteMarkers(ctx context.Context, request protocol.WriteMarkersRequest) error {
	return writeMarkers(ctx, p.shell, request)
}

// RunProbe runs a task's probe.sh, from the files that its last run has stored. It returns an error only if Temporal
// fails: a probe that cannot be run has the result unknown. The servers' addresses are read once for each nonce.
func (p Prober) RunProbe(
	ctx context.Context, server *protocol.ServerState, entry ledger.Entry, nonce string,
) (ledger.ProbeResult, error) {
	run := probeRun{Prober: p, server: server, ref: protocol.TaskRef{
		Cluster: server.Cluster,
		Server:  server.Name,
		Task:    entry.Task,
		Op:      op.Probe,
		Origin:  entry.Origin,
		Desired: entry.Origin.Desired,
		// Tasks may come from different desired states, each with its own list of servers.
		Nonce: nonce + string(entry.Origin.Desired),
	}}

	result, output, err := run.execute(ctx)
	if failure.KindOf(err) != "" {
		result = ledger.ReadinessUnknown.Because("probe.sh could not be run")
		output = failure.Message(err)
	} else if err != nil {
		return ledger.ProbeResult{}, err
	}
	if output == "" {
		return result, nil
	}

	masks, err := p.store.serverMasks(ctx, server.Cluster, server.Name)
	if err != nil {
		return ledger.ProbeResult{}, err
	}
	return withLastLine(result, output, masks.Merge(run.masks)), nil
}

// withLastLine adds the last line of a probe's output to its reason.
func withLastLine(result ledger.ProbeResult, output string, masks mask.Masks) ledger.ProbeResult {
	output = strings.TrimSpace(text.Printable(masks.Apply(output)))
	lastLine := masks.Line(output[strings.LastIndex(output, "\n")+1:], ledger.MaxReason)
	if lastLine == "" {
		return result
	}
	return result.Readiness.Because(result.Reason + ": " + lastLine)
}

// probeRun is one run of one task's probe.
type probeRun struct {
	Prober
	server *protocol.ServerState
	ref    protocol.TaskRef
	// masks hide the task's secret parameters, once those have been read.
	masks mask.Masks
}

// execute also returns the end of what the probe has printed, which is not masked.
func (r *probeRun) execute(ctx context.Context) (result ledger.ProbeResult, output string, err error) {
	task, err := r.store.task(ctx, r.ref.Cluster, r.ref.Origin)
	if err != nil {
		return ledger.ProbeResult{}, "", err
	}
	archive, err := r.pack(ctx, task)
	if err != nil {
		return ledger.ProbeResult{}, "", err
	}

	// The host counts its waits and not the clock, so a busy one takes longer than the timeout.
	timeout := task.Probe.ScriptTimeout
	ctx, cancel := context.WithTimeout(ctx, 2*time.Duration(timeout)+probeOverhead)
	defer cancel()
	response, err := r.shell.RunWithoutTimeout(ctx, r.server.AttemptTarget(task.Local), shell.Call{
		Script:      script("probe.sh"),
		WithWorkDir: true,
		Args:        []string{workfolder.Tenths(timeout)},
		Stdin:       bytes.NewReader(archive),
		ReadOnly:    true,
	})
	if err != nil {
		return ledger.ProbeResult{}, "", failure.Unreachable.Wrap(err)
	}
	return parseProbeResponse(response, timeout)
}

// pack returns a work folder with the task's parts that have a probe. An error in the task is Permanent.
func (r *probeRun) pack(ctx context.Context, task *desired.Task) ([]byte, error) {
	params, err := r.resolver.params(ctx, r.ref, task)
	if err != nil {
		return nil, err
	}
	r.masks = mask.Masks{}.Add(params.SecretValues()...)
	server := payload.NewServer(r.server.Host, r.server.PublicIP, r.server.PrivateIP)
	data, err := r.resolver.templateData(ctx, r.ref, task, params.List, server)
	if err != nil {
		return nil, err
	}

	builder := newFolderBuilder(workfolder.Attempt{
		Op:        op.Probe,
		TaskName:  r.ref.Task,
		Task:      task,
		Cluster:   r.ref.Cluster,
		Server:    r.ref.Server,
		PublicIP:  r.server.PublicIP,
		PrivateIP: r.server.PrivateIP,
	}, data, params.List, r.masks)
	for _, part := range task.Parts {
		stored, err := r.store.blobs.TaskFiles(ctx, r.ref.Cluster, part.Archive)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(stored, taskdir.File.IsProbe) {
			continue
		}
		if err := builder.addPart(ctx, part, stored, task.Probe.ScriptTimeout); err != nil {
			return nil, err
		}
	}

	// A folder with nothing to run would exit with 0, which means ready.
	if !builder.folder.HasScripts() {
		return nil, failure.Permanent.Errorf("the stored task has none")
	}
	archive, err := taskdir.Archive(builder.folder.ProbeFiles())
	return archive, failure.Permanent.Wrap(err)
}

// parseProbeResponse reads "exited|timeout CODE IS_WHOLE", which is followed by the end of the probe's output.
func parseProbeResponse(
	response shell.Response, timeout text.Duration,
) (result ledger.ProbeResult, output string, err error) {
	status := response.Status
	if len(status) != 3 {
		return ledger.ProbeResult{}, "", failure.Unreachable.Errorf("the host's answer is damaged")
	}

	output = string(response.Payload)
	if status.Word(2) != "1" {
		// The first line was cut, and may begin with the end of a secret, which no mask matches.
		_, output, _ = strings.Cut(output, "\n")
	}

	code := status.Word(1)
	switch {
	case status.Kind() != string(ledger.Exited):
		return ledger.ReadinessUnknown.Because("probe.sh was killed after " + timeout.String()), output, nil
	case code == "0":
		return ledger.Ready.Because("probe.sh says ready"), "", nil
	case code == "1":
		return ledger.NotReady.Because("probe.sh says not ready"), output, nil
	default:
		return ledger.ReadinessUnknown.Because("probe.sh ended with exit status " + code), output, nil
	}
}
