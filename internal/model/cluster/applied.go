package cluster

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// Applied is what the cluster goes by once a run has passed its checks. Each field replaces that of the State.
type Applied struct {
	Environment   string         `json:"environment,omitempty"`
	Desired       digest.Digest  `json:"plan"`
	Credentials   digest.Digest  `json:"credentials"`
	Roster        []Member       `json:"roster"`
	FallbackLogin *FallbackLogin `json:"earlier_login,omitempty"`
}

// NextApplied decides what the cluster goes by once the request is committed. want is the request's desired state.
// It also returns the renames that lead to the new roster. The caller fills in FallbackLogin, with NextFallbackLogin.
func (s *State) NextApplied(request Request, want *desired.Cluster) (Applied, []Rename, error) {
	roster, renames, err := s.NextRoster(want)
	if err != nil {
		return Applied{}, nil, err
	}

	applied := Applied{
		Environment: want.Environment,
		Desired:     request.Desired,
		Credentials: request.Credentials,
		Roster:      roster,
	}
	if !s.takesRequestAsIs(request.Operation) {
		// The desired state of a task or an adoption may not be the spec's, and its credentials may lack the Hetzner token.
		if request.Operation.Traits().Desired < DesiredReplacesApplied {
			applied.Desired = s.Desired
			applied.Credentials = s.Credentials
		}
		s.keepProtection(roster, renames)
	}
	s.keepProtectionOutside(request.Filter, roster, renames)
	return applied, renames, nil
}

// takesRequestAsIs reports whether a run's desired state and credentials take full effect, including any protection
// that they lift. That is so for an apply, and for any run on a cluster that has no desired state yet.
func (s *State) takesRequestAsIs(operation Operation) bool {
	return operation == Apply || s.Desired == ""
}

// KeepsHetznerToken reports whether the cluster's Hetzner token must be carried over into a run's credentials.
// A token that the run has not used may be wrong or missing, and syncs need one that works.
func (s *State) KeepsHetznerToken(operation Operation, tokenUnverified bool) bool {
	return tokenUnverified && s.takesRequestAsIs(operation) && s.Project.IsBound()
}

// FallbackLogin is the way to the Kubernetes API from before an apply whose own credentials have yet to reach the API.
// Syncs fall back on it.
type FallbackLogin struct {
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials"`
	// ReplacedBy is the nonce of the apply that brought the cluster's current credentials.
	ReplacedBy string `json:"replaced_by"`
}

// MayNeedFallbackLogin reports whether a run brings new credentials for Kubernetes to a cluster that has a desired
// state. Only then does NextFallbackLogin need to be given that state.
func (s *State) MayNeedFallbackLogin(credentials digest.Digest, want *desired.Cluster) bool {
	return credentials != s.Credentials && s.Desired != "" && want.HasKubeconfig()
}

// NextFallbackLogin returns the fallback login once the run with this nonce has committed its credentials.
// previous is the applied desired state if MayNeedFallbackLogin is true, and nil otherwise.
func (s *State) NextFallbackLogin(nonce string, credentials digest.Digest, previous *desired.Cluster) *FallbackLogin {
	if credentials == s.Credentials {
		return s.FallbackLogin
	}
	if previous == nil || !previous.HasKubeconfig() {
		return nil
	}

	fallback := FallbackLogin{Desired: s.Desired, Credentials: s.Credentials}
	// If there is a fallback already, the current credentials have never worked either, so the older login stays.
	if s.FallbackLogin != nil {
		fallback = *s.FallbackLogin
	}
	fallback.ReplacedBy = nonce
	return &fallback
}
