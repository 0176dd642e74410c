package protocol

import (
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// InspectRequest is the input of an Inspect workflow, which takes no cluster and changes no state.
type InspectRequest struct {
	CheckWorkerRequest
	ServerCount int `json:"server_count"`
	// Upload puts each task's rendered files on its host, with secrets masked.
	Upload bool `json:"upload,omitempty"`
}

// InspectHostsRequest looks at the selected servers with an index from From up to To.
type InspectHostsRequest struct {
	CheckWorkerRequest
	From   int    `json:"from"`
	To     int    `json:"to"`
	Upload bool   `json:"upload,omitempty"`
	Nonce  string `json:"nonce"`
}

// InspectResult is how a check went.
type InspectResult string

// The verdicts.
const (
	InspectPassed  InspectResult = "ok"
	InspectFailed  InspectResult = "failed"
	InspectSkipped InspectResult = "skipped"
)

// InspectFinding is the result of one check.
type InspectFinding struct {
	Subject string        `json:"subject"`
	Result  InspectResult `json:"verdict"`
	Detail  string        `json:"detail"`
}

// NewInspectFinding returns a finding that passes with the detail, or fails with the error.
func NewInspectFinding(subject, detail string, err error) InspectFinding {
	if err != nil {
		return InspectFinding{Subject: subject, Result: InspectFailed, Detail: text.Line(failure.Message(err), 400)}
	}
	return InspectFinding{Subject: subject, Result: InspectPassed, Detail: detail}
}
