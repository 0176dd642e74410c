package cluster

import "github.com/slipway/slipway/internal/base/digest"

// EarlierLogin is the way to the Kubernetes API from before an apply whose own has yet to prove itself.
type EarlierLogin struct {
	Plan        digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials"`
	// ReplacedBy is the nonce of the apply that brought the cluster's present credentials.
	ReplacedBy string `json:"replaced_by"`
}

// SetLoginAside returns what to keep when a run brings new credentials. A second failed apply keeps what the first did.
func (s *State) SetLoginAside(nonce string) *EarlierLogin {
	earlier := EarlierLogin{Plan: s.Plan, Credentials: s.Credentials}
	if s.EarlierLogin != nil {
		earlier = *s.EarlierLogin
	}
	earlier.ReplacedBy = nonce
	return &earlier
}
