package payload

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// CheckResult says what is wrong with a task on one server.
type CheckResult struct {
	Errors []*FileError
	// LimitExceeded is true if a template was stopped at a limit. That takes too long to repeat for every server.
	LimitExceeded bool
}

// Check renders a task for a server, and parses its shell scripts. folders has the stored files of each of its parts.
func Check(ctx context.Context, task *desired.Task, folders [][]taskdir.File, data TemplateData) (CheckResult, error) {
	var result CheckResult
	for i, stored := range folders {
		folder := task.Parts[i].Folder
		rendered, err := renderFolder(ctx, time.Duration(task.Timeout), folder, stored, data, secretParamNames(task.Params))
		if err != nil {
			return result, err
		}
		if rendered.limitExceeded != nil {
			result.Errors = append(result.Errors, rendered.limitExceeded)
			result.LimitExceeded = true
			continue
		}

		found, err := checkFiles(folder, stored, rendered)
		if err != nil {
			return result, err
		}
		result.Errors = append(result.Errors, found...)
	}
	return result, nil
}

// checkFiles returns the errors in a folder's templates, and those in the syntax of its scripts.
func checkFiles(folder string, stored []taskdir.File, rendered renderedFolder) ([]*FileError, error) {
	var found []*FileError
	for i, file := range stored {
		if rendered.errors[i] != nil {
			found = append(found, rendered.errors[i])
			continue
		}
		if !file.IsScript() {
			continue
		}

		err := checkSyntax(path.Join(folder, file.Name), rendered.files[i])
		fileErr, isInScript := errors.AsType[*FileError](err)
		if isInScript {
			found = append(found, fileErr)
		} else if err != nil {
			return nil, err
		}
	}
	return found, nil
}
