package bundle

import (
	"encoding/base64"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// ReadServiceSecrets adds the tokens and TSIG secrets to a closed bundle. Only an apply needs them.
func (b *Bundle) ReadServiceSecrets() error {
	var problems document.Problems
	for _, service := range b.Desired.Services {
		balancer := service.Balancer
		if balancer != nil {
			b.readServiceSecret(balancer.Hetzner.Token, balancer.Provider, &problems)
		}
		record := service.Record
		if record != nil {
			b.readServiceSecret(record.Zone.Secret, record.Zone.Provider, &problems)
		}
	}
	return problems.Err()
}

func (b *Bundle) readServiceSecret(name string, provider desired.Provider, problems *document.Problems) {
	if name == "" {
		return
	}
	secret := b.Secrets[name]
	value, err := b.reader.Read(secret)
	_, notBase64 := base64.StdEncoding.DecodeString(value)
	switch {
	case err != nil:
		problems.Add(secret.At, "%v", err)
	case value == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }):
		problems.Add(secret.At, "%s is empty, or has spaces or other characters that no token or key has; copy it again", secret.Name)
	case provider == desired.ProviderRFC2136 && notBase64 != nil:
		problems.Add(secret.At, "%s is not base64; give the TSIG secret as it stands in the name server's configuration", secret.Name)
	default:
		b.SecretValues[name] = value
	}
}
