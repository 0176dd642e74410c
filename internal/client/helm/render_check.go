package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/slipway/slipway/internal/base/confine"
)

// These are the limits on rendering one chart.
const (
	maxRenderMemory = 1 << 30
	maxRenderTime   = time.Minute
	maxRenderOutput = 64 << 20
	maxLookups      = 2000
)

// Each of these completes the sentence "the chart was stopped at ...".
const (
	memoryLimitMessage = "the limit of 1 GiB of memory; look for a value that grows without end"
	timeLimitFormat    = "the limit of %s of processor time; look for a loop that does not end"
	outputLimitMessage = "the limit of 64 MiB of output; look for a value that grows without end"
	lookupLimitMessage = "the limit of 2,000 lookups; look for a loop that does not end"
)

//nolint:gochecknoglobals // It limits the child processes, and so their memory, for the whole program.
var renderCheckLimiter = semaphore.NewWeighted(2)

// renderCheck asks a child process to render a chart just as Helm is about to, to see that it stays within the limits.
// Helm's actions can render only inside the worker, where nothing could stop them. It is sent with encoding/gob.
type renderCheck struct {
	Chart chartSource
	// Values is JSON, since gob cannot encode values of arbitrary types.
	Values       []byte
	Release      common.ReleaseOptions
	Capabilities common.Capabilities
	TimeLimit    time.Duration
}

// childMessage is what the child sends to its parent.
type childMessage struct {
	// File is the template that is being rendered, if any.
	File string
	// Lookup, if set, must be answered with a lookupResponse.
	Lookup *lookupRequest
	// IsLast marks the last message. ExceededLimit then describes the limit that the chart has exceeded, if any.
	IsLast        bool
	ExceededLimit string
}

// lookupRequest has the arguments with which a template has called Helm's function lookup.
type lookupRequest struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
}

// lookupResponse has either an object as JSON, or an error.
type lookupResponse struct {
	Object []byte
	Error  string
}

type lookupFunc = func(apiVersion, kind, namespace, name string) (jsonObject, error)

// limitError means that a chart was stopped because it exceeded a limit.
type limitError struct {
	file  string
	limit string
	// hasCrashed is true if the child ended without saying why.
	hasCrashed bool
}

func (e *limitError) Error() string {
	if e.file == "" {
		return "the chart was stopped at " + e.limit
	}
	return fmt.Sprintf("the template %s was stopped at %s", e.file, e.limit)
}

// run fails if the chart exceeds a limit. Any other error in the chart is left for Helm to report.
func (r renderCheck) run(ctx context.Context, lookup lookupFunc) error {
	if err := renderCheckLimiter.Acquire(ctx, 1); err != nil {
		return err
	}
	defer renderCheckLimiter.Release(1)

	err := r.runChild(ctx, lookup)
	// The Go runtime dies at once if it is denied memory. Only a second attempt can distinguish that from a child that
	// someone has killed.
	limitErr, isLimitErr := errors.AsType[*limitError](err)
	if isLimitErr && limitErr.hasCrashed {
		return r.runChild(ctx, lookup)
	}
	return err
}

func (r renderCheck) runChild(ctx context.Context, lookup lookupFunc) error {
	child, err := confine.Start(childName)
	if err != nil {
		return err
	}
	defer child.Stop()
	stopWatching := context.AfterFunc(ctx, child.Kill)
	defer stopWatching()

	err = r.supervise(child, lookup)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// supervise sends the check to the child, and answers its lookups until it has finished.
func (r renderCheck) supervise(child *confine.Process, lookup lookupFunc) error {
	// This is the result if the connection to the child breaks.
	crash := &limitError{limit: memoryLimitMessage, hasCrashed: true}
	if err := child.Requests.Encode(r); err != nil {
		return crash
	}

	lookups := 0
	for {
		var message childMessage
		if err := child.Replies.Decode(&message); err != nil {
			return crash
		}
		crash.file = message.File

		switch {
		case message.ExceededLimit != "":
			return &limitError{file: message.File, limit: message.ExceededLimit}
		case message.IsLast:
			return nil
		case message.Lookup == nil:
			continue
		case lookups == maxLookups:
			return &limitError{file: message.File, limit: lookupLimitMessage}
		}

		lookups++
		response := answerLookup(lookup, *message.Lookup)
		if err := child.Requests.Encode(response); err != nil {
			return crash
		}
	}
}

func answerLookup(lookup lookupFunc, request lookupRequest) lookupResponse {
	object, err := lookup(request.APIVersion, request.Kind, request.Namespace, request.Name)
	if err != nil {
		return lookupResponse{Error: err.Error()}
	}
	encoded, err := json.Marshal(object)
	if err != nil {
		return lookupResponse{Error: err.Error()}
	}
	return lookupResponse{Object: encoded}
}
