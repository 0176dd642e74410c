package cluster

import "github.com/slipway/slipway/internal/base/digest"

// FallbackLogin is the way to the Kubernetes API from before an apply whose own has yet to prove itself.
type FallbackLogin struct {
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials"`
	// ReplacedBy is the nonce of the apply that brought the cluster's present credentials.
	ReplacedBy string `json:"replaced_by"`
}

// NextFallbackLogin returns what to keep when a run brings new credentials. A second failed apply keeps what the first did.
func (s *State) NextFallbackLogin(nonce string) *FallbackLogin {
	earlier := FallbackLogin{Desired: s.Desired, Credentials: s.Credentials}
	if s.FallbackLogin != nil {
		earlier = *s.FallbackLogin
	}
	earlier.ReplacedBy = nonce
	return &earlier
}
