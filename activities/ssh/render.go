package ssh

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
)

// secretParams also finds the secrets that come as outputs, or with a node's enrolment.
func (w *workFolder) secretParams() (names []string) {
	for _, param := range w.params {
		if param.Secret != "" || w.masks.FoundIn(param.Value) {
			names = append(names, param.Name)
		}
	}
	return names
}

// render returns a part's files as the host gets them. A fault in a template is Refused.
func (w *workFolder) render(ctx context.Context, part desired.Part, stored []taskdir.File) ([]taskdir.File, error) {
	timeout := w.task.Timeout
	if w.Op == op.Probe {
		timeout = w.task.Probe.ScriptTimeout
	}
	files, err := payload.Render(ctx, time.Duration(timeout), part.Folder, stored, w.facts, w.secretParams()...)
	_, isFault := errors.AsType[*payload.FileError](err)
	if isFault {
		return nil, failure.Permanent.Wrap(err)
	}
	if err != nil {
		return nil, err
	}
	for _, file := range part.SecretFiles {
		for _, param := range w.params {
			if param.Name == file.Param {
				files = append(files, taskdir.File{Name: file.Name, Mode: file.Mode, Content: []byte(param.Value + file.LineEnding)})
			}
		}
	}
	return files, nil
}
