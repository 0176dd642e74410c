package protocol

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Activities on state marks, by which a copy of the state notices that another copy has changed the cluster since.
const (
	// WriteStateMark fails if it finds a mark that the state does not know. Otherwise it writes the run's mark.
	WriteStateMark ChangeActivity[StateMarkRequest, StateMarkResult] = "LeaveMark"
	// ClearStateMarks removes the cluster's marks from its Hetzner project.
	ClearStateMarks ChangeActivity[hetzneraccess.Account, None] = "ClearMarks"
)

// StateMarkRequest is the input of WriteStateMark.
type StateMarkRequest struct {
	// hetzneraccess.Account has no token if the run does not call Hetzner.
	hetzneraccess.Account
	Nonce     string            `json:"nonce"`
	Mark      ownership.Mark    `json:"mark"`
	Operation cluster.Operation `json:"operation"`
	// Exclude names the servers that the run must not log in to.
	Exclude []string `json:"exclude,omitempty"`
}

// StateMarkResult has a note if a mark could not be written, and the run may go on all the same.
type StateMarkResult struct {
	Note string `json:"note,omitempty"`
}
