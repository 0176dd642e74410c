package payload

import (
	"encoding/gob"
	"fmt"
	"os"
	"sync"

	"github.com/slipway/slipway/internal/base/confine"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// childName, in place of the program's name, makes the program render templates for its parent.
const childName = "slipway-templates"

const maxMemory = 512 << 20

//nolint:gochecknoinits // Any program that can render must also be able to be the child, and this comes before its main.
func init() {
	if confine.IsChild(childName) {
		serveParent()
	}
}

// child is the process that runs templates.
type child struct {
	// mutex guards the rest.
	mutex   sync.Mutex
	replies *gob.Encoder
	at      document.Position
}

// serveParent does not return. It ends the process as soon as the parent has gone, also in the middle of a template.
func serveParent() {
	confine.LimitMemory(maxMemory)
	c := &child{replies: gob.NewEncoder(os.Stdout)}
	requests := gob.NewDecoder(os.Stdin)
	for {
		var r request
		if requests.Decode(&r) != nil {
			os.Exit(0)
		}
		go c.watch(r)
	}
}

// watch has the templates rendered, and ends the process if they pass a limit.
func (c *child) watch(r request) {
	var results []result
	switch confine.Run(maxMemory, r.TimeLimit, func() { results = c.render(r) }) {
	case confine.Finished:
		_ = c.replies.Encode(reply{Results: results}) // It fails only if the parent has gone.
	case confine.OutOfMemory:
		c.abort(tooMuchMemory, false)
	case confine.OutOfTime:
		c.abort(fmt.Sprintf("the template was stopped here after %s of processor time; look for a loop that does not end",
			text.Duration(r.TimeLimit)), true)
	}
}

const tooMuchMemory = "the template was stopped here at the limit of 512 MiB of memory; look for a value that grows without end"

func (c *child) abort(message string, timedOut bool) {
	c.mutex.Lock()
	_ = c.replies.Encode(reply{Runaway: &FileError{Position: c.at, Message: message}, TimedOut: timedOut}) // As above.
	os.Exit(1)
}

func (c *child) render(r request) []result {
	reached := func(at document.Position) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.at = at
		if r.Trace {
			_ = c.replies.Encode(reply{At: new(at)}) // As above.
		}
	}
	facts, room := r.facts(), taskdir.MaxUnpacked
	results := make([]result, len(r.Templates))
	for i, file := range r.Templates {
		reached(startOf(r.Folder, file.Name))
		results[i].Content, results[i].Fault = execute(r.Folder, file, facts, room, reached)
		room -= len(results[i].Content)
	}
	return results
}
