package payload

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// CheckResult are what is wrong with a task on one server.
type CheckResult struct {
	Errors []*FileError
	// LimitExceeded is true if a template was stopped at a limit, which takes too long to try for every server.
	LimitExceeded bool
}

// Check renders a task for a server and parses its shell scripts. folders holds each part's files.
func Check(ctx context.Context, task *desired.Task, folders [][]taskdir.File, facts TemplateData) (found CheckResult, err error) {
	for i, stored := range folders {
		folder := task.Parts[i].Folder
		answer, err := renderTemplates(ctx, time.Duration(task.Timeout), folder, stored, facts, SecretParamNames(task.Params))
		if err != nil {
			return found, err
		}
		if answer.Runaway != nil {
			found.Errors, found.LimitExceeded = append(found.Errors, answer.Runaway), true
			continue
		}
		rendered, faults := fillIn(stored, answer.Results)
		for j, file := range stored {
			if faults[j] != nil {
				found.Errors = append(found.Errors, faults[j])
				continue
			}
			if !file.IsScript() {
				continue
			}
			_, notAnOp := op.Parse(strings.TrimSuffix(file.HostPath(), ".sh"))
			err := CheckSyntax(path.Join(folder, file.Name), rendered[j], notAnOp != nil)
			fault, ok := errors.AsType[*FileError](err)
			if ok {
				found.Errors = append(found.Errors, fault)
			} else if err != nil {
				return found, err
			}
		}
	}
	return found, nil
}
