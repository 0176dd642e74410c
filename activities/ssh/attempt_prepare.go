package ssh

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
)

// prepare returns the attempt's work folder, and sends the task's uploads. An error in the task is Permanent.
func (e *execution) prepare(ctx context.Context) ([]taskdir.File, error) {
	params, err := e.loadParams(ctx)
	if err != nil {
		return nil, err
	}
	builder, err := e.newFolderBuilder(ctx, params)
	if err != nil {
		return nil, err
	}

	ownIP := cmp.Or(e.attempt.PrivateIP, e.attempt.PublicIP)
	nodeConfig, err := e.resolver.nodeConfig(ctx, e.attempt.TaskRef, e.task, ownIP)
	if err != nil {
		return nil, err
	}
	builder.folder.AddNodeConfig(nodeConfig)
	inputsLine, err := e.inputsLine(ctx, params)
	if err != nil {
		return nil, err
	}

	for _, part := range e.task.Parts {
		if !slices.Contains(part.Ops, e.attempt.Op) {
			continue
		}
		stored, err := e.store.blobs.TaskFiles(ctx, e.attempt.Cluster, part.Archive)
		if err != nil {
			return nil, err
		}
		if err := builder.addPart(ctx, part, stored, e.task.Timeout); err != nil {
			return nil, err
		}
	}

	// The uploads come last, so that an error in a template leaves the host as it was.
	if err := e.sendUploads(ctx); err != nil {
		return nil, err
	}
	return builder.folder.AttemptFiles(inputsLine, string(script("supervise.sh"))), nil
}

// loadParams returns the attempt's parameters, and sets the masks for the secrets among them.
func (e *execution) loadParams(ctx context.Context) (inputs.Params, error) {
	params, err := e.resolver.params(ctx, e.attempt.TaskRef, e.task)
	if err != nil {
		return inputs.Params{}, err
	}
	if err := e.addExtraParams(&params); err != nil {
		return inputs.Params{}, err
	}

	// The script may print the secret outputs of the task's earlier attempts again.
	earlier, err := e.store.blobs.Outputs(ctx, e.attempt.Cluster, e.attempt.Outputs)
	if err != nil {
		return inputs.Params{}, err
	}
	earlierSecrets, err := e.store.secretsIn(earlier)
	if err != nil {
		return inputs.Params{}, err
	}
	e.masks = mask.Masks{}.Add(slices.Concat(earlierSecrets, params.SecretValues())...)
	return params, nil
}

func (e *execution) addExtraParams(params *inputs.Params) error {
	for _, extra := range e.attempt.ExtraParams() {
		if extra.Sealed == "" {
			params.Override(extra.Name, extra.Value)
			continue
		}
		value, err := e.store.open(extra.Sealed)
		if err != nil {
			return err
		}
		params.Override(extra.Name, value)
		params.Secrets = append(params.Secrets, inputs.Secret{Value: value})
	}
	return nil
}

func (e *execution) newFolderBuilder(ctx context.Context, params inputs.Params) (folderBuilder, error) {
	want, err := e.store.blobs.Desired(ctx, e.attempt.Cluster, e.attempt.Desired)
	if err != nil {
		return folderBuilder{}, err
	}
	server := payload.NewServer(want.Servers[e.attempt.Index].Host, e.attempt.PublicIP, e.attempt.PrivateIP)
	data, err := e.resolver.templateData(ctx, e.attempt.TaskRef, e.task, params.List, server)
	if err != nil {
		return folderBuilder{}, err
	}
	return newFolderBuilder(e.folderAttempt(), data, params.List, e.masks), nil
}

// inputsLine returns what the host records about the attempt's inputs, for a recovery. A local task has no such
// record, because no recovery reads the worker's disk.
func (e *execution) inputsLine(ctx context.Context, params inputs.Params) (string, error) {
	if !e.attempt.Op.IsInstallOrUpdate() || e.task.Local {
		return "", nil
	}
	given, err := e.resolver.inputs(ctx, e.attempt.TaskRef, e.task, params)
	if err != nil {
		return "", err
	}
	record := inputs.Record{Fingerprint: given.Fingerprint(rand.Text()), Facts: e.attempt.Facts}
	return record.String(), nil
}

func (e *execution) sendUploads(ctx context.Context) error {
	if !e.attempt.Op.IsInstallOrUpdate() {
		return nil
	}
	for _, upload := range e.task.Uploads {
		e.hasUploaded = true
		checksum, err := e.resolver.checksums.get(upload.Source)
		if err != nil {
			return err
		}
		transfer := fileTransfer{shell: e.shell, target: e.attempt.Target, upload: upload, checksum: checksum}
		if err := transfer.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// folderBuilder renders a task's parts into a work folder.
type folderBuilder struct {
	folder *workfolder.Folder
	data   payload.TemplateData
	// secretParams names the parameters that an error in a template must reveal nothing about.
	secretParams []string
}

func newFolderBuilder(
	attempt workfolder.Attempt, data payload.TemplateData, params []desired.Param, masks mask.Masks,
) folderBuilder {
	builder := folderBuilder{folder: workfolder.New(attempt, data.Server.Role, params, masks), data: data}
	for _, param := range params {
		// The masks also find the secrets that come as outputs or as extra parameters.
		if param.Secret != "" || masks.FoundIn(param.Value) {
			builder.secretParams = append(builder.secretParams, param.Name)
		}
	}
	return builder
}

// addPart renders a part's stored files, and adds them to the folder. An error in a template is Permanent.
func (b folderBuilder) addPart(
	ctx context.Context, part desired.Part, stored []taskdir.File, timeout text.Duration,
) error {
	rendered, err := payload.Render(ctx, time.Duration(timeout), part.Folder, stored, b.data, b.secretParams...)
	_, isInTemplate := errors.AsType[*payload.FileError](err)
	if isInTemplate {
		return failure.Permanent.Wrap(err)
	}
	if err != nil {
		return err
	}
	b.folder.AddPart(part, stored, rendered)
	return nil
}
