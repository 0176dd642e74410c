package protocol

import "github.com/slipway/slipway/internal/plan"

// ProvenLogin is a login that has worked on a machine.
type ProvenLogin struct {
	Login plan.Login `json:"login"`
	Keys  LoginKeys  `json:"keys,omitzero"`
	Sudo  bool       `json:"sudo,omitempty"`
}
