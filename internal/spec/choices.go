package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// The types in this file are words from a list, in any case and with - and _ alike.

type choice interface {
	~string
	choices() []string
}

func choose[T choice](target *T, data []byte) error {
	word := strings.ReplaceAll(strings.ToLower(string(data)), "_", "-")
	choices := (*target).choices()
	if !slices.Contains(choices, word) {
		return fmt.Errorf("%q is not one of the choices%s", data, text.Suggest(word, choices))
	}
	*target = T(word)
	return nil
}

type onError string

func (onError) choices() []string                  { return []string{"continue", "stop", "pause"} }
func (o *onError) UnmarshalText(data []byte) error { return choose(o, data) }

type onChange string

func (onChange) choices() []string                  { return []string{"update", "install", "ignore"} }
func (o *onChange) UnmarshalText(data []byte) error { return choose(o, data) }

type addressKind string

func (addressKind) choices() []string                  { return []string{"public", "private"} }
func (k *addressKind) UnmarshalText(data []byte) error { return choose(k, data) }

type operation string

func (operation) choices() []string                  { return append(op.Names(), "reset") }
func (o *operation) UnmarshalText(data []byte) error { return choose(o, data) }

type mode string

func (mode) choices() []string {
	return []string{"library", "server", "getfile", "library-server", "server-library", "local"}
}
func (m *mode) UnmarshalText(data []byte) error { return choose(m, data) }

// perHost says, for each folder that the mode runs, whether it is the server's own.
func (m mode) perHost() []bool {
	switch m {
	case "server", "getfile":
		return []bool{true}
	case "library-server":
		return []bool{false, true}
	case "server-library":
		return []bool{true, false}
	}
	return []bool{false}
}

// role is any name. The control plane's has one spelling, because rollouts go by it.
type role string

func (r *role) UnmarshalText(data []byte) error {
	var word keyword
	err := word.UnmarshalText(data)
	*r = role(word)
	if word == "control_plane" || word == "controlplane" {
		*r = desired.RoleControlPlane
	}
	return err
}
