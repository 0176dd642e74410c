package ssh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Limits on what a task produces.
const (
	maxOutput      = 64 << 10
	maxTaskOutputs = 256 << 10
	maxOutputCount = 256
	// maxResults is more than any archive within those limits can be.
	maxResults = 1 << 20
)

// What the host can say of an attempt's results, besides the digest that they are stored under.
const (
	resultsFollow  = "results"
	resultsRefused = "-"
)

// collect stores what a successful attempt has produced, and only then has the host remove it.
func (a *activities) collect(ctx context.Context, e *execution, c *conversation, results string) (ledger.Outcome, error) {
	outcome, archive := ledger.Outcome{Kind: ledger.Exited}, []byte(nil)
	var fault error
	switch results {
	case "":
		if len(e.fetched()) == 0 || !e.Op.IsInstallOrUpdate() {
			return outcome, nil
		}
	case resultsRefused:
		return ledger.Outcome{Kind: ledger.Rejected, HostChanged: true, RejectReason: "its outputs or fetched files were missing or over a limit"}, nil
	case resultsFollow:
		var whole bool
		archive, whole = c.rest(maxResults)
		if len(archive) == maxResults {
			fault = errors.New("its outputs are over the limit of 256 KiB for a task; keep large files on the host")
		} else if !whole {
			return outcome, failure.Unreachable.Errorf("the outputs could not be read: %s", text.Line(c.errors.String(), 300))
		}
	default:
		outcome.Outputs = digest.Digest(results)
		return outcome, nil
	}
	if fault == nil {
		outcome.Outputs, fault = a.store(ctx, e, archive)
		if fault != nil && failure.KindOf(fault) != failure.Permanent {
			return outcome, fault
		}
	}
	args := []string{e.ID, string(outcome.Outputs)}
	if fault != nil {
		outcome = ledger.Outcome{Kind: ledger.Rejected, HostChanged: true, RejectReason: failure.Message(fault)}
		args[1] = resultsRefused
		if e.staysMarked() {
			args = append(args, e.Task, completion(e.ID, ledger.IncompleteContent))
		} else if e.Op == op.Install {
			args = append(args, e.Task)
		}
	}
	_, err := a.shell.ask(ctx, e.Target, invocation{script: "collected.sh", inDir: true, args: args})
	return outcome, err
}

// store lays the results over the task's earlier outputs. An install has none: it starts afresh.
func (a *activities) store(ctx context.Context, e *execution, archive []byte) (digest.Digest, error) {
	files, err := taskdir.Unarchive(archive)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	results, err := sortResults(e, files)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	outputs, err := a.blobs.Outputs(ctx, e.Cluster, e.Outputs)
	if err != nil {
		return "", err
	}
	masks, err := a.outputMasks(ctx, e, results)
	if err != nil {
		return "", err
	}
	if err := results.mergeInto(&outputs, masks, a.keys.Key.Recipient()); err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	encoded, err := json.Marshal(outputs)
	if err != nil {
		return "", err
	}
	return a.blobs.Put(ctx, e.Cluster, encoded)
}

// outputMasks knows every secret that could have found its way into a plain output.
func (a *activities) outputMasks(ctx context.Context, e *execution, r results) (mask.Masks, error) {
	masks, err := a.serverMasks(ctx, e.Cluster, e.Server)
	if err != nil {
		return nil, err
	}
	params, err := a.params(ctx, e.TaskRef, e.task)
	if err != nil && failure.KindOf(err) != failure.Permanent {
		return nil, err
	}
	for _, secret := range r.secrets {
		params.secrets = append(params.secrets, string(secret))
	}
	return masks.Add(params.secrets...), nil
}

type results struct{ values, secrets, fetched map[string][]byte }

func sortResults(e *execution, files []taskdir.File) (results, error) {
	r, total := results{map[string][]byte{}, map[string][]byte{}, map[string][]byte{}}, 0
	for _, file := range files {
		kind, name, _ := strings.Cut(strings.TrimPrefix(file.Name, "./"), "/")
		if kind == "unreadable" {
			return r, fmt.Errorf("an output cannot be read: %s", file.Content)
		}
		into := map[string]map[string][]byte{"outputs": r.values, "secret-outputs": r.secrets, "fetched": r.fetched}[kind]
		number, err := strconv.Atoi(name)
		if kind == "fetched" && err == nil && number >= 0 && number < len(e.fetched()) {
			name = path.Base(e.fetched()[number])
		} else if into == nil || name == "" || kind == "fetched" {
			continue
		}
		total += len(file.Content)
		switch {
		case strings.Contains(name, "/"):
			return r, fmt.Errorf("output %q is a folder; write one file for each output", name)
		case len(file.Content) > maxOutput:
			return r, fmt.Errorf("%q is over the limit of 64 KiB for one output or fetched file; keep large files on the host", name)
		case total > maxTaskOutputs || len(files) > maxOutputCount:
			return r, fmt.Errorf("its outputs are over the limit of 256 KiB and %d files for a task; keep large files on the host", maxOutputCount)
		}
		into[name] = file.Content
	}
	for _, file := range e.fetched() {
		if _, found := r.fetched[path.Base(file)]; !found && e.Op.IsInstallOrUpdate() {
			return r, fmt.Errorf("the script left no readable file %s to fetch; have it make one, or correct fetch", file)
		}
	}
	return r, nil
}

// mergeInto seals secret outputs, fetched files, and any plain output that holds a secret.
func (r results) mergeInto(outputs *protocol.Outputs, masks mask.Masks, recipient seal.Recipient) (err error) {
	merged := protocol.Outputs{Values: map[string][]byte{}, Secrets: map[string]seal.Sealed{}, Fetched: map[string]seal.Sealed{}}
	maps.Copy(merged.Values, outputs.Values)
	maps.Copy(merged.Secrets, outputs.Secrets)
	maps.Copy(merged.Fetched, outputs.Fetched)
	for name, value := range r.values {
		if _, both := r.secrets[name]; !both && masks.FoundIn(string(value)) {
			r.secrets[name] = value
		}
		merged.Values[name] = value
		delete(merged.Secrets, name)
	}
	for name, value := range r.secrets {
		delete(merged.Values, name)
		merged.Secrets[name], err = recipient.Seal(value)
		if err != nil {
			return err
		}
	}
	for name, value := range r.fetched {
		merged.Fetched[name], err = recipient.Seal(value)
		if err != nil {
			return err
		}
	}
	*outputs = merged
	return nil
}

func (a *activities) resealFetched(ctx context.Context, request protocol.FetchRequest) (map[string]seal.Sealed, error) {
	outputs, err := a.blobs.Outputs(ctx, request.Cluster, request.Outputs)
	if err != nil {
		return nil, err
	}
	for name, sealed := range outputs.Fetched {
		content, err := a.open(sealed)
		if err == nil {
			outputs.Fetched[name], err = request.Reader.Seal([]byte(content))
		}
		if err != nil {
			return nil, failure.Permanent.Wrap(err)
		}
	}
	return outputs.Fetched, nil
}
