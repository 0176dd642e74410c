package protocol

import (
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// InspectRequest is the input of an Inspect workflow, which checks from a worker whether a run could work.
// It does not lock the cluster, and changes no state.
type InspectRequest struct {
	CheckWorkerRequest
	ServerCount int `json:"server_count"`
	// Upload puts each task's rendered files on its host, with the secrets masked.
	Upload bool `json:"upload,omitempty"`
}

// InspectHostsRequest is the input of InspectHosts. It covers the selected servers whose index is in [From, To).
type InspectHostsRequest struct {
	CheckWorkerRequest
	From   int  `json:"from"`
	To     int  `json:"to"`
	Upload bool `json:"upload,omitempty"`
	// Nonce identifies the inspection.
	Nonce string `json:"nonce"`
}

// InspectResult says how one check went.
type InspectResult string

// The results of a check.
const (
	InspectPassed  InspectResult = "ok"
	InspectFailed  InspectResult = "failed"
	InspectSkipped InspectResult = "skipped"
)

// InspectFinding is one check, and its result.
type InspectFinding struct {
	Subject string        `json:"subject"`
	Result  InspectResult `json:"verdict"`
	Detail  string        `json:"detail"`
}

// NewInspectFinding returns a finding that has passed, with the detail, or that has failed, with the error.
func NewInspectFinding(subject, detail string, err error) InspectFinding {
	const maxErrorLength = 400

	finding := InspectFinding{
		Subject: subject,
		Result:  InspectPassed,
		Detail:  detail,
	}
	if err != nil {
		finding.Result = InspectFailed
		finding.Detail = text.Line(failure.Message(err), maxErrorLength)
	}
	return finding
}
