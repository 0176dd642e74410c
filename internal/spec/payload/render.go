// Package payload turns a task's stored files into the ones that a host gets, and checks them beforehand.
//
// [Render] replaces each template with its result, and [Check] also parses the shell scripts. A template is a user's
// program, and may loop or allocate without end, so it runs in a child process with limits (see package confine):
//
//	render.go    builds a request
//	pool.go      finds a child for it, in the parent
//	child.go     receives it, and enforces the limits
//	execute.go   runs one template
package payload

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// The bounds on the CPU time for the templates of one folder. Between them, the limit is the task's timeout.
const (
	minRenderTime = time.Second
	maxRenderTime = 10 * time.Second
)

// FileError is an error at a position in one of a task's files.
type FileError document.Problem

func (f *FileError) Error() string { return document.Problem(*f).String() }

func startOf(file string) document.Position { return document.Position{File: file, Line: 1, Column: 1} }

// Render returns the files with each template replaced by its result. folder is what errors call their folder.
//
// A template that fails, or exceeds a limit on time or memory, gives a *FileError. That error reveals nothing about the
// values of the parameters that secretParams names.
func Render(
	ctx context.Context, timeout time.Duration, folder string, files []taskdir.File, data TemplateData,
	secretParams ...string,
) ([]taskdir.File, error) {
	result, err := renderFolder(ctx, timeout, folder, files, data, secretParams)
	if err != nil {
		return nil, err
	}
	if result.limitExceeded != nil {
		return nil, result.limitExceeded
	}
	for _, fileErr := range result.errors {
		if fileErr != nil {
			return nil, fileErr
		}
	}
	return result.files, nil
}

// renderedFolder is the result of rendering one folder.
type renderedFolder struct {
	// files and errors are indexed like the stored files. The error of a good file is nil.
	files  []taskdir.File
	errors []*FileError
	// limitExceeded is set, in place of both, if a template was stopped at a limit.
	limitExceeded *FileError
}

func renderFolder(
	ctx context.Context, timeout time.Duration, folder string, files []taskdir.File, data TemplateData,
	secretParams []string,
) (renderedFolder, error) {
	req := request{Folder: folder, TimeLimit: max(minRenderTime, min(timeout, maxRenderTime))}
	for _, file := range files {
		if file.IsTemplate() {
			req.Templates = append(req.Templates, file)
		}
	}
	if len(req.Templates) == 0 {
		return withResults(files, nil), nil
	}

	resp, err := sharedPool.render(ctx, req, data)
	if err != nil {
		return renderedFolder{}, err
	}
	if resp.LimitExceeded != nil {
		return renderedFolder{limitExceeded: resp.LimitExceeded}, nil //nolint:nilerr // The result carries the error.
	}
	if err := redactErrors(ctx, req, data, secretParams, resp.Results); err != nil {
		return renderedFolder{}, err
	}
	return withResults(files, resp.Results), nil
}

// withResults puts the results, in order, in the place of the templates among the files.
func withResults(files []taskdir.File, results []templateResult) renderedFolder {
	folder := renderedFolder{files: slices.Clone(files), errors: make([]*FileError, len(files))}
	for i, file := range files {
		if !file.IsTemplate() {
			continue
		}
		folder.files[i].Name = file.HostPath()
		folder.files[i].Content = results[0].Content
		folder.errors[i] = results[0].Err
		results = results[1:]
	}
	return folder
}
