package inputs

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
)

// Changed is a value for a hash of inputs that equals none that a ledger holds.
const Changed digest.Digest = "different"

const (
	// recoveredPrefix tells a fingerprint in a ledger from a hash of all inputs.
	recoveredPrefix = "recovered:"
	// nonParamsPart names the part for the inputs that are not parameters. No parameter can have this name.
	nonParamsPart = "*"
	partBytes     = 8
)

// Fingerprint is a salted hash of an attempt's inputs. It stays on the host, where a recovery finds it.
//
// Each secret and each received output has a part of its own, so that an output that was lost with the state hides no
// other change. A weak secret could be guessed from a fingerprint, so only [Fingerprint.Recovered] may be stored
// anywhere else.
type Fingerprint struct {
	salt  string
	parts map[string]string
}

// Fingerprint returns the fingerprint of the inputs. salt must be random, and have no comma or space.
func (in Inputs) Fingerprint(salt string) Fingerprint {
	parts := map[string]string{nonParamsPart: hashPart(salt, in.describeNonParams())}
	for _, param := range in.Params.List {
		if param.Secret != "" || param.Output != nil {
			parts[param.Name] = hashPart(salt, param.Value)
		}
	}
	return Fingerprint{salt: salt, parts: parts}
}

func hashPart(key, value string) string {
	hash := keyedHash(key, fmt.Sprintf("fingerprint %q", value))
	return hex.EncodeToString(hash[:partBytes])
}

// String returns SALT,NAME=HASH,..., which is a stored format.
func (f Fingerprint) String() string {
	words := []string{f.salt}
	for _, name := range slices.Sorted(maps.Keys(f.parts)) {
		words = append(words, name+"="+f.parts[name])
	}
	return strings.Join(words, ",")
}

func parseFingerprint(encoded string) (fingerprint Fingerprint, isValid bool) {
	words := strings.Split(encoded, ",")
	fingerprint = Fingerprint{salt: words[0], parts: map[string]string{}}
	for _, word := range words[1:] {
		name, hash, _ := strings.Cut(word, "=")
		if len(hash) != hex.EncodedLen(partBytes) {
			return fingerprint, false
		}
		fingerprint.parts[name] = hash
	}
	return fingerprint, fingerprint.parts[nonParamsPart] != ""
}

func (f Fingerprint) withKey(key string) Fingerprint {
	parts := map[string]string{}
	for name, hash := range f.parts {
		parts[name] = hashPart(key, hash)
	}
	return Fingerprint{salt: f.salt, parts: parts}
}

// Recovered returns what a recovered ledger holds in place of a hash of all inputs. It is hashed again with the key.
func (f Fingerprint) Recovered(key string) digest.Digest {
	return digest.Digest(recoveredPrefix + f.withKey(key).String())
}

// IsRecovered reports whether a ledger's hash is a result of [Fingerprint.Recovered].
func IsRecovered(hash digest.Digest) bool { return strings.HasPrefix(string(hash), recoveredPrefix) }

// MatchesRecovered reports whether the inputs are those that the host was given. It ignores a parameter that only one
// side has.
func (in Inputs) MatchesRecovered(recovered digest.Digest, key string) bool {
	// The recovery has already checked the format.
	installed, _ := parseFingerprint(strings.TrimPrefix(string(recovered), recoveredPrefix))

	wanted := in.Fingerprint(installed.salt).withKey(key)
	for name, hash := range wanted.parts {
		installedHash, isInBoth := installed.parts[name]
		if isInBoth && installedHash != hash {
			return false
		}
	}
	return true
}

// Record is the content of the file named inputs in an attempt's folder on the host.
type Record struct {
	Fingerprint Fingerprint
	Facts       facts.Snapshot
}

// String returns "v1 FINGERPRINT FACT...", which is a stored format.
func (r Record) String() string { return fmt.Sprintf("v1 %s %s", r.Fingerprint, r.Facts) }

// ParseRecord parses the words of [Record.String].
func ParseRecord(words []string) (record Record, isValid bool) {
	if len(words) < 2 || words[0] != "v1" {
		return Record{}, false
	}
	fingerprint, isValid := parseFingerprint(words[1])
	return Record{Fingerprint: fingerprint, Facts: facts.Snapshot(strings.Join(words[2:], " "))}, isValid
}
