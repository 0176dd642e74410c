package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
)

const loginTimeout = 5 * time.Second

// Prober looks at hosts for other packages' activities.
type Prober struct{ a *activities }

// CheckLogin returns why a new connection to the host fails, if it does.
func (p Prober) CheckLogin(ctx context.Context, target protocol.Target) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	p.a.shell.pool.Disconnect(target)
	session, err := p.a.shell.pool.Session(ctx, target)
	if err == nil {
		session.Release(false)
	} else if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		err = failure.Unreachable.Errorf("%s gave no answer within %s", target.Address, loginTimeout)
	}
	return err
}

// WriteMarkers writes completion markers.
func (p Prober) WriteMarkers(ctx context.Context, marks protocol.WriteMarkersRequest) error {
	_, err := p.a.markTasks(ctx, marks)
	return err
}

// RunProbe runs a task's probe.sh, as its last run stored it. It fails only if Temporal does. The servers'
// addresses are read once for each nonce.
func (p Prober) RunProbe(ctx context.Context, server *protocol.ServerState, entry ledger.Entry, nonce string) (ledger.ProbeResult, error) {
	ref := protocol.TaskRef{Cluster: server.Cluster, Server: server.Name, Task: entry.Task, Op: op.Probe, Origin: entry.Origin, Desired: entry.Origin.Desired, Nonce: nonce + string(entry.Origin.Desired)}
	e := &execution{Attempt: protocol.Attempt{TaskRef: ref, PublicIP: server.PublicIP, PrivateIP: server.PrivateIP}}
	archive, err := p.a.prepareProbe(ctx, e, server)
	var answer ledger.ProbeResult
	var output string
	if err == nil {
		answer, output, err = p.a.shell.probe(ctx, server.AttemptTarget(e.task.Local), archive, time.Duration(e.task.Probe.ScriptTimeout))
	}
	switch {
	case failure.KindOf(err) != "":
		answer, output = ledger.ReadinessUnknown.Because("probe.sh could not be run"), failure.Message(err)
	case err != nil:
		return answer, err
	}
	if output == "" {
		return answer, nil
	}
	masks, err := p.a.serverMasks(ctx, server.Cluster, server.Name)
	return explained(answer, output, masks.Merge(e.masks)), err
}

// explained adds the last line of a probe's output to its answer.
func explained(answer ledger.ProbeResult, output string, masks mask.Masks) ledger.ProbeResult {
	output = strings.TrimSpace(text.Printable(masks.Apply(output)))
	lastLine := masks.Line(output[strings.LastIndex(output, "\n")+1:], ledger.MaxReason)
	return answer.Readiness.Because(strings.TrimSuffix(answer.Reason+": "+lastLine, ": "))
}

// prepareProbe returns a work folder with the parts that have a probe. A fault in the task is Refused.
func (a *activities) prepareProbe(ctx context.Context, e *execution, server *protocol.ServerState) ([]byte, error) {
	p, err := a.blobs.Desired(ctx, e.Cluster, e.Origin.Desired)
	if err != nil {
		return nil, err
	}
	e.task = &p.Tasks[e.Origin.Task]
	params, err := a.params(ctx, e.TaskRef, e.task)
	if err != nil {
		return nil, err
	}
	e.masks = e.masks.Add(params.secrets...)
	facts := payload.NewTemplateData(p, e.task, params.filled)
	facts.Task, facts.Op, facts.Server = e.Task, string(e.Op), payload.NewServer(server.Host, e.PublicIP, e.PrivateIP)
	facts.Servers, err = a.servers(ctx, e.TaskRef, e.task)
	if err != nil {
		return nil, err
	}
	folder := newWorkFolder(e, facts, params.filled)
	for _, part := range e.task.Parts {
		files, err := a.blobs.TaskFiles(ctx, e.Cluster, part.Archive)
		if err == nil {
			err = folder.addProbe(ctx, part, files)
		}
		if err != nil {
			return nil, err
		}
	}
	return folder.probeArchive()
}

func (w *workFolder) addProbe(ctx context.Context, part desired.Part, files []taskdir.File) error {
	if !slices.ContainsFunc(files, taskdir.File.IsProbe) {
		return nil
	}
	return w.add(ctx, part, files)
}

// probeArchive refuses a folder with nothing to run, which would exit with 0.
func (w *workFolder) probeArchive() ([]byte, error) {
	if len(w.commands) == 0 {
		return nil, failure.Permanent.Errorf("the stored task has none")
	}
	archive, err := taskdir.Archive(append(w.files, taskdir.File{Name: "env", Mode: 0o600, Content: w.environment()}))
	return archive, failure.Permanent.Wrap(err)
}

// probe also returns the end of what the script has printed, with its secrets still in it.
func (s shell) probe(ctx context.Context, target protocol.Target, archive []byte, timeout time.Duration) (ledger.ProbeResult, string, error) {
	waiting, cancel := context.WithTimeout(ctx, 2*timeout+30*time.Second)
	defer cancel()
	tenths := strconv.FormatInt((timeout.Milliseconds()+99)/100, 10)
	r, err := s.await(waiting, target, invocation{script: "probe.sh", inDir: true, args: []string{tenths}, stdin: bytes.NewReader(archive)})
	if err == nil && len(r.words) != 3 {
		err = errors.New("the host's answer is damaged")
	}
	if err != nil {
		return ledger.ProbeResult{}, "", failure.Unreachable.Wrap(err)
	}
	output := string(r.rest)
	// A line that was cut could begin with half a secret, which no mask fits.
	if r.words[2] != "1" {
		_, output, _ = strings.Cut(output, "\n")
	}
	code := r.words[1]
	switch {
	case r.words[0] != string(ledger.Exited):
		return ledger.ReadinessUnknown.Because(fmt.Sprintf("probe.sh was killed after %s", text.Duration(timeout))), output, nil
	case code == "0":
		return ledger.Ready.Because("probe.sh says ready"), "", nil
	case code == "1":
		return ledger.NotReady.Because("probe.sh says not ready"), output, nil
	default:
		return ledger.ReadinessUnknown.Because("probe.sh ended with exit status " + code), output, nil
	}
}
