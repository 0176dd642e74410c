package protocol

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Activities on the marks by which a copy of the state notices that another has overtaken it.
const (
	// WriteStateMark refuses if it finds a mark that the state does not know. Otherwise it leaves the run's own.
	WriteStateMark ChangeActivity[StateMarkRequest, StateMarkResult] = "LeaveMark"
	// ClearStateMarks removes the cluster's marks from the cloud.
	ClearStateMarks ChangeActivity[HetznerAccount, None] = "ClearMarks"
)

// StateMarkRequest asks for a run's mark to be left.
type StateMarkRequest struct {
	// Account has no token if the run has no business in the cloud.
	HetznerAccount
	Nonce     string            `json:"nonce"`
	Mark      ownership.Mark    `json:"mark"`
	Operation cluster.Operation `json:"operation"`
	// Exclude names the servers that the run must not log in to.
	Exclude []string `json:"exclude,omitempty"`
}

// StateMarkResult has a note if a mark could not be left, and the run may go on all the same.
type StateMarkResult struct {
	Note string `json:"note,omitempty"`
}
