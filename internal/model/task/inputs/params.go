package inputs

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Params is a task's parameters with all of their values filled in.
type Params struct {
	List []desired.Param
	// Secrets has the values that must be masked.
	Secrets []Secret
}

// Secret is the value of a secret parameter.
type Secret struct {
	Value string
	// Blob names the credentials, or another task's outputs, that hold the value sealed.
	Blob digest.Digest
}

// Override sets a parameter. It replaces any whose name differs only in case, because both would be one variable.
func (p *Params) Override(name, value string) {
	p.List = slices.DeleteFunc(p.List, func(param desired.Param) bool { return strings.EqualFold(param.Name, name) })
	p.List = append(p.List, desired.Param{Name: name, Value: value})
}

// SecretValues returns the values that must be masked.
func (p Params) SecretValues() []string {
	var values []string
	for _, secret := range p.Secrets {
		values = append(values, secret.Value)
	}
	return values
}

// SecretRefs returns the references by which a ledger remembers the secrets. Each is identified by a keyed hash.
func (p Params) SecretRefs(key string) []ledger.SecretRef {
	const idBytes = 8

	var refs []ledger.SecretRef
	for _, secret := range p.Secrets {
		hash := keyedHash(key, fmt.Sprintf("secret %q\n", secret.Value))
		refs = append(refs, ledger.SecretRef{ID: hex.EncodeToString(hash[:idBytes]), Blob: secret.Blob})
	}
	return refs
}
