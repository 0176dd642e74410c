package payload

import (
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// request asks a child to render a folder's templates. It travels as gob, which preserves text that is not UTF-8.
type request struct {
	Folder    string
	Templates []taskdir.File
	// Data lacks its parameters, because gob cannot carry their types. They are in Params.
	Data   TemplateData
	Params []desired.Param
	// TimeLimit is CPU time, so that no template fails because the machine is busy or suspended.
	TimeLimit time.Duration
	// Trace asks for the position of each action before it runs, to find the one at which the child crashes.
	Trace bool
}

// response is a message from the child. It is the last one for its request, unless Position is set.
type response struct {
	// Position is that of the action that is about to run. It is only sent for a request with Trace.
	Position *document.Position
	// Results has one result for each template.
	Results []templateResult
	// LimitExceeded is set if a template was stopped at a limit. The child exits after this response.
	LimitExceeded *FileError
	// TimedOut is true if that was the limit on time.
	TimedOut bool
}

type templateResult struct {
	Content []byte
	Err     *FileError
}

// withData returns the request with the data in the form in which it travels.
func (r request) withData(data TemplateData) (request, error) {
	r.Params = nil
	for name, value := range data.Params {
		param, err := paramOf(name, value)
		if err != nil {
			return request{}, err
		}
		r.Params = append(r.Params, param)
	}
	r.Data = data
	r.Data.Params = nil
	return r, nil
}

// templateData returns the data that withData was given.
func (r request) templateData() TemplateData {
	data := r.Data
	data.Params = templateValues(r.Params)
	return data
}
