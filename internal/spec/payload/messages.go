package payload

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// request asks a child process to render a folder's templates. It travels as gob, which keeps text that is not UTF-8.
type request struct {
	Folder    string
	Templates []taskdir.File
	// Facts are without their parameters, whose types gob cannot carry.
	Facts  TemplateData
	Params []desired.Param
	// TimeLimit is in processor time, so that a busy or suspended machine fails no template.
	TimeLimit time.Duration
	// Trace asks for a reply before each action, to find the one at which the child crashes.
	Trace bool
}

// reply ends a request, unless it has only At.
type reply struct {
	At *document.Position
	// Results has one for each template.
	Results []result
	// Runaway is a template that was stopped at a limit. The child ends with it.
	Runaway *FileError
	// TimedOut is true if that limit was the one on time.
	TimedOut bool
}

type result struct {
	Content []byte
	Fault   *FileError
}

// setFacts undoes templateValue, for facts to do it again in the child.
func (r *request) setFacts(facts TemplateData) error {
	for name, value := range facts.Params {
		param := desired.Param{Name: name, Structured: true}
		switch value := value.(type) {
		case string:
			param.Value, param.Structured = value, false
		case titleBool, upperBool:
			param.Value = fmt.Sprint(value)
		default:
			encoded, err := json.Marshal(value)
			if err != nil {
				return err
			}
			param.Value = string(encoded)
		}
		r.Params = append(r.Params, param)
	}
	r.Facts = facts
	r.Facts.Params = nil
	return nil
}

func (r *request) facts() TemplateData {
	facts := r.Facts
	facts.Params = map[string]any{}
	for _, param := range r.Params {
		facts.Params[param.Name] = templateValue(param)
	}
	return facts
}
