package enrollment

import (
	"slices"
	"time"
)

// Amendment is any change to the registry other than a claim.
type Amendment struct {
	// RevokeTokens revokes all tokens, before Token is added.
	RevokeTokens bool   `json:"revoke_tokens,omitempty"`
	Token        *Token `json:"token,omitempty"`
	// Reject rejects a held claim, and all its repetitions, until an operator approves it.
	Reject *Claim `json:"reject,omitempty"`
	// Dismiss drops a held claim. The machine may send it again.
	Dismiss *Claim `json:"dismiss,omitempty"`
	// By names who rejects.
	By string `json:"by,omitempty"`
	// Forget and ForgetIDs remove machines, by their server's name or by their ID.
	Forget    []string `json:"forget,omitempty"`
	ForgetIDs []string `json:"forget_ids,omitempty"`
	// Close ends the Fleet workflow.
	Close bool `json:"close,omitempty"`
}

// Amend applies an amendment, and drops the tokens that have expired. It is idempotent.
func (r *Registry) Amend(amendment Amendment, now time.Time) {
	r.amendTokens(amendment, now)

	if amendment.Dismiss != nil {
		r.dropHeldClaim(*amendment.Dismiss)
	}
	if amendment.Reject != nil {
		r.reject(*amendment.Reject, amendment.By, now)
	}

	r.Machines = slices.DeleteFunc(r.Machines, func(record Record) bool {
		return slices.Contains(amendment.Forget, record.Name) || slices.Contains(amendment.ForgetIDs, record.ID)
	})
	r.Closed = r.Closed || amendment.Close
}

func (r *Registry) amendTokens(amendment Amendment, now time.Time) {
	r.Tokens = slices.DeleteFunc(r.Tokens, func(token Token) bool {
		expired := !token.Expires.After(now)
		replaced := amendment.Token != nil && token.Hash == amendment.Token.Hash
		return amendment.RevokeTokens || expired || replaced
	})

	if amendment.Token != nil {
		r.Tokens = append(r.Tokens, *amendment.Token)
	}
}

func (r *Registry) reject(claim Claim, by string, now time.Time) {
	i := r.heldClaimIndex(claim)
	if i < 0 {
		return
	}

	held := &r.HeldClaims[i]
	held.Status = Rejected
	held.Reason = "rejected by " + by
	held.Since = now
}
