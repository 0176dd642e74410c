package protocol

import (
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Inspection is the input of an Inspect workflow, which takes no cluster and changes no state.
type Inspection struct {
	WorkerCheck
	ServerCount int `json:"server_count"`
	// Upload puts each task's rendered files on its host, with secrets masked.
	Upload bool `json:"upload,omitempty"`
}

// Visit looks at the selected servers with an index from From up to To.
type Visit struct {
	WorkerCheck
	From   int    `json:"from"`
	To     int    `json:"to"`
	Upload bool   `json:"upload,omitempty"`
	Nonce  string `json:"nonce"`
}

// Verdict is how a check went.
type Verdict string

// The verdicts.
const (
	Passed     Verdict = "ok"
	NotPassed  Verdict = "failed"
	NotChecked Verdict = "skipped"
)

// Finding is the result of one check.
type Finding struct {
	Subject string  `json:"subject"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

// Find returns a finding that passes with the detail, or fails with the error.
func Find(subject, detail string, err error) Finding {
	if err != nil {
		return Finding{Subject: subject, Verdict: NotPassed, Detail: text.Line(failure.Message(err), 400)}
	}
	return Finding{Subject: subject, Verdict: Passed, Detail: detail}
}
