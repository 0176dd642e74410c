package enrollment

import (
	"crypto/rand"
	"crypto/subtle"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
)

// MaxTokens is how many tokens can be valid at once.
const MaxTokens = 100

// Token is the stored form of an enrollment token. It is enough to recognize the secret, and not to use it.
type Token struct {
	Hash      digest.Digest `json:"hash"`
	Expires   time.Time     `json:"expires"`
	CreatedBy string        `json:"by"`
}

// NewToken returns a new secret, and its stored form.
func NewToken(expires time.Time, createdBy string) (string, Token) {
	secret := rand.Text() + rand.Text()
	return secret, Token{
		Hash:      digest.Of([]byte(secret)),
		Expires:   expires,
		CreatedBy: createdBy,
	}
}

// IsValidToken reports whether the secret belongs to a token that has not expired.
// It compares with every token in constant time, so that its duration reveals nothing about them.
func IsValidToken(tokens []Token, secret string, now time.Time) bool {
	hash := []byte(digest.Of([]byte(secret)))

	valid := false
	for _, token := range tokens {
		matches := subtle.ConstantTimeCompare(hash, []byte(token.Hash)) == 1
		if matches && now.Before(token.Expires) {
			valid = true
		}
	}
	return valid
}
