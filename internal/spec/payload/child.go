package payload

import (
	"encoding/gob"
	"fmt"
	"os"
	"path"
	"sync"

	"github.com/slipway/slipway/internal/base/confine"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// childName, in place of the program's name, makes the program render templates for its parent.
const childName = "slipway-templates"

const (
	maxMemory          = 512 << 20
	outOfMemoryMessage = "the template was stopped here at the limit of 512 MiB of memory; " +
		"look for a value that grows without end"
)

//nolint:gochecknoinits // Any program that renders must also be able to be the child, and this runs before its main.
func init() {
	if confine.IsChild(childName) {
		serveParent()
	}
}

// child is the process that runs templates. It ignores errors in sending, which only occur once the parent has exited.
type child struct {
	// mutex guards both fields.
	mutex     sync.Mutex
	responses *gob.Encoder
	// position is that of the action that is running.
	position document.Position
}

// serveParent does not return. Requests are handled in the background, so that the process notices at once when the
// parent has exited, even in the middle of a template.
func serveParent() {
	confine.LimitMemory(maxMemory)
	c := &child{responses: gob.NewEncoder(os.Stdout)}
	requests := gob.NewDecoder(os.Stdin)
	for {
		var req request
		if err := requests.Decode(&req); err != nil {
			os.Exit(0)
		}
		go c.handle(req)
	}
}

// handle renders the templates, and ends the process if they exceed a limit.
func (c *child) handle(req request) {
	var results []templateResult
	outcome := confine.Run(maxMemory, req.TimeLimit, func() { results = c.render(req) })

	// A template that has exceeded a limit is still running. The lock keeps it from sending anything more.
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch outcome {
	case confine.Finished:
		_ = c.responses.Encode(response{Results: results})
	case confine.OutOfMemory:
		c.exitWith(response{LimitExceeded: &FileError{Position: c.position, Message: outOfMemoryMessage}})
	case confine.OutOfTime:
		message := fmt.Sprintf(
			"the template was stopped here after %s of processor time; look for a loop that does not end",
			text.Duration(req.TimeLimit))
		c.exitWith(response{LimitExceeded: &FileError{Position: c.position, Message: message}, TimedOut: true})
	}
}

// exitWith must be called with the mutex held.
func (c *child) exitWith(last response) {
	_ = c.responses.Encode(last)
	os.Exit(1)
}

func (c *child) render(req request) []templateResult {
	onAction := func(position document.Position) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.position = position
		if req.Trace {
			_ = c.responses.Encode(response{Position: new(position)})
		}
	}

	data := req.templateData()
	remainingBytes := taskdir.MaxUnpacked
	results := make([]templateResult, len(req.Templates))
	for i, file := range req.Templates {
		name := path.Join(req.Folder, file.Name)
		onAction(startOf(name))
		results[i] = execute(name, file.Content, data, remainingBytes, onAction)
		remainingBytes -= len(results[i].Content)
	}
	return results
}
