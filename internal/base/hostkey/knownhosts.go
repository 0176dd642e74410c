package hostkey

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The hash that known_hosts is defined with.
	"encoding/base64"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// KnownHosts is a parsed known_hosts file. The knownhosts package can only check a key against
// a file, and gives up on one odd line; a worker on another machine needs the keys themselves.
type KnownHosts []knownLine

type knownLine struct {
	marker   string
	patterns []string
	key      Key
}

// ParseKnownHosts reads the file's content and, like OpenSSH, passes over lines that it cannot read.
func ParseKnownHosts(content []byte) KnownHosts {
	var known KnownHosts
	for line := range bytes.Lines(content) {
		fields := bytes.Fields(line)
		if len(fields) == 0 {
			continue
		}
		// The library refuses comments of several words.
		length := 3
		if fields[0][0] == '@' {
			length = 4
		}
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(bytes.Join(fields[:min(length, len(fields))], []byte(" ")))
		if err != nil || key.Type() != string(fields[length-2]) {
			continue
		}
		switch marker {
		case "revoked":
			known = append(known, knownLine{marker: marker, patterns: patterns, key: PlainKeyOf(key)})
		case "", "cert-authority":
			known = append(known, knownLine{marker: marker, patterns: patterns, key: KeyOf(key)})
		}
	}
	return known
}

// Lookup returns what the file says of a host. On another port than 22, ssh also looks at the host's name alone:
// for authorities and revocations always, and for keys if it knows none for that port.
func (k KnownHosts) Lookup(host string, port int, policy Policy) Trust {
	name := strings.ToLower(host)
	trust := k.lookupName(name)
	if port != 22 {
		portless := trust
		trust = k.lookupName("[" + name + "]:" + strconv.Itoa(port))
		trust.KeepsPin = !policy.Strict && !trust.HasKeys() && len(portless.Authorities) > 0
		// To ssh, a key that differs from these is a new one and not a changed one. So they count only if a new one is refused.
		if len(trust.Keys) == 0 && (policy.Strict || len(portless.Authorities) > 0) {
			trust.Keys = portless.Keys
		}
		trust.Authorities = append(trust.Authorities, missingKeys(trust.Authorities, portless.Authorities)...)
		trust.AddRevocations(portless)
	}
	if trust.HasKeys() || len(trust.Revoked) > 0 {
		trust.Source = "in known_hosts"
	}
	trust.Policy = policy
	return trust
}

func missingKeys(have, others []Key) []Key {
	return slices.DeleteFunc(others, func(key Key) bool { return slices.Contains(have, key) })
}

func (k KnownHosts) lookupName(name string) (trust Trust) {
	for _, line := range k {
		if !line.matches(name) {
			continue
		}
		keys := &trust.Keys
		switch line.marker {
		case "revoked":
			keys = &trust.Revoked
		case "cert-authority":
			keys = &trust.Authorities
		}
		if !slices.Contains(*keys, line.key) {
			*keys = append(*keys, line.key)
		}
	}
	return trust
}

func (l knownLine) matches(name string) bool {
	// A hashed name stands alone.
	hashed, isHashed := strings.CutPrefix(l.patterns[0], "|1|")
	if isHashed {
		return len(l.patterns) == 1 && matchesHash(hashed, name)
	}
	matched := false
	for _, pattern := range l.patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesPattern(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchesHash(hashed, name string) bool {
	encodedSalt, sum, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
}

// matchesPattern knows only * and ?, as ssh does.
func matchesPattern(pattern, name string) bool {
	pattern = strings.ReplaceAll(strings.ToLower(pattern), `\`, `\\`)
	matched, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), name)
	return matched
}
