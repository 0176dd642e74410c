package enrollment

import (
	"crypto/rand"
	"crypto/subtle"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
)

// MaxTokens is how many can be valid at once.
const MaxTokens = 100

// Token is what is kept of one: enough to know it by, and not to use it.
type Token struct {
	Hash      digest.Digest `json:"hash"`
	Expires   time.Time     `json:"expires"`
	CreatedBy string        `json:"by"`
}

// NewToken returns a token's secret, and what to keep of it.
func NewToken(expires time.Time, by string) (string, Token) {
	secret := rand.Text() + rand.Text()
	return secret, Token{Hash: digest.Of([]byte(secret)), Expires: expires, CreatedBy: by}
}

// IsValidToken takes the same time whichever token the secret is like.
func IsValidToken(tokens []Token, secret string, now time.Time) bool {
	hash, accepted := []byte(digest.Of([]byte(secret))), false
	for _, token := range tokens {
		accepted = subtle.ConstantTimeCompare(hash, []byte(token.Hash)) == 1 && now.Before(token.Expires) || accepted
	}
	return accepted
}
