package schema

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/model/desired"
)

// Character sets for IsName and IsHostname.
const (
	LowerAlphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	Alphanumeric      = LowerAlphanumeric + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// IsName reports whether s consists of 1 to 63 of the given characters and separators. A separator cannot be the first
// or the last.
func IsName(s, characters, separators string) bool {
	if s == "" || len(s) > MaxNameLength {
		return false
	}
	return strings.Trim(s, characters+separators) == "" && strings.Trim(s, separators) == s
}

// IsHostname reports whether s has up to 253 characters, and IsName holds for each of its dot-separated parts.
func IsHostname(s, characters, separators string) bool {
	for part := range strings.SplitSeq(s, ".") {
		if !IsName(part, characters, separators) {
			return false
		}
	}
	return len(s) <= 253
}

// IsIdentifier reports whether s is a valid Identifier.
func IsIdentifier(s string) bool { return IsName(s, Alphanumeric, "-_.") }

// DNSLabel is a name that becomes part of a host name.
type DNSLabel string

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *DNSLabel) UnmarshalText(data []byte) error {
	*l = DNSLabel(data)
	if !IsName(string(data), LowerAlphanumeric, "-") {
		return fmt.Errorf("%q is not a valid name; use up to 63 lower-case letters and digits, with hyphens between", data)
	}
	return nil
}

// ServerName is the name of a server or a pool. Unlike a DNSLabel, it may have dots.
type ServerName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *ServerName) UnmarshalText(data []byte) error {
	*n = ServerName(data)
	if len(data) > MaxNameLength || !IsHostname(string(data), LowerAlphanumeric, "-") {
		return fmt.Errorf(
			"%q is not a valid name; use up to 63 lower-case letters and digits, with hyphens or dots between", data)
	}
	return nil
}

// Identifier is the name of a task, a class, a service or the like.
type Identifier string

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *Identifier) UnmarshalText(data []byte) error {
	*i = Identifier(data)
	if !IsIdentifier(string(data)) {
		return fmt.Errorf("%q is not a valid name; use up to 63 letters and digits, with - _ or . between", data)
	}
	return nil
}

// Keyword is an Identifier that is converted to lower case, such as a Hetzner location.
type Keyword string

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Keyword) UnmarshalText(data []byte) error {
	*k = Keyword(strings.ToLower(string(data)))
	return Validate[Identifier](string(data))
}

// Role is any Keyword. The spellings of "control-plane" are unified, because rollouts treat that role specially.
type Role string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Role) UnmarshalText(data []byte) error {
	*r = Role(strings.ToLower(string(data)))
	if *r == "control_plane" || *r == "controlplane" {
		*r = desired.RoleControlPlane
	}
	return Validate[Identifier](string(data))
}

// LabelValue is the value of a label. It may be empty.
type LabelValue string

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *LabelValue) UnmarshalText(data []byte) error {
	*v = LabelValue(data)
	if len(data) > 0 && !IsIdentifier(string(data)) {
		return fmt.Errorf("%q is not a valid label value; use up to 63 letters and digits, with - _ or . between", data)
	}
	return nil
}

// ValidateLabelKey checks the syntax that Hetzner and Kubernetes share: a name, after an optional domain and a slash.
func ValidateLabelKey(key string) error {
	isValid := IsIdentifier(key)
	domain, name, hasDomain := strings.Cut(key, "/")
	if hasDomain {
		isValid = IsHostname(domain, LowerAlphanumeric, "-") && IsIdentifier(name)
	}
	if !isValid {
		return fmt.Errorf(
			"%q is not a valid label key; use up to 63 letters and digits, with - _ or . between, after an optional domain/",
			key)
	}
	return nil
}

// UserName is the name of an account on a host.
type UserName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *UserName) UnmarshalText(data []byte) error {
	*u = UserName(data)
	if !IsName(string(data), Alphanumeric+"_$", `-.@\`) {
		return fmt.Errorf("%q is not a valid user name; use letters, digits and - _ . @", data)
	}
	return nil
}

// OneLine is any text without control characters.
type OneLine string

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *OneLine) UnmarshalText(data []byte) error {
	*l = OneLine(data)
	if len(data) > 1024 || hasControl(string(data)) {
		return errors.New("keep this to one line of 1,024 bytes")
	}
	return nil
}

func hasControl(s string) bool { return strings.ContainsFunc(s, unicode.IsControl) }
