package hostkey

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The format of known_hosts is defined with this hash.
	"encoding/base64"
	"path"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

const defaultSSHPort = 22

// The markers that a line of known_hosts can start with, after an @.
const (
	markerRevoked   = "revoked"
	markerAuthority = "cert-authority"
)

// KnownHosts is a parsed known_hosts file.
//
// Package knownhosts of x/crypto does not serve here. It can only check a key against a file, whereas a worker on
// another machine needs the keys themselves, and it rejects the whole file for one line that it cannot read.
type KnownHosts []knownHostsLine

type knownHostsLine struct {
	marker   string
	patterns []string
	key      Key
}

// ParseKnownHosts parses the content of a known_hosts file. Like OpenSSH, it skips the lines that it cannot read.
func ParseKnownHosts(content []byte) KnownHosts {
	var known KnownHosts
	for line := range bytes.Lines(content) {
		parsed, ok := parseKnownHostsLine(line)
		if ok {
			known = append(known, parsed)
		}
	}
	return known
}

// parseKnownHostsLine parses [@MARKER] PATTERNS TYPE BASE64 [COMMENT].
func parseKnownHostsLine(line []byte) (knownHostsLine, bool) {
	fields := bytes.Fields(line)
	fieldCount := 3
	if len(fields) > 0 && fields[0][0] == '@' {
		fieldCount = 4
	}
	if len(fields) < fieldCount {
		return knownHostsLine{}, false
	}

	// The comment is cut off, because the library rejects one that has several words.
	marker, patterns, key, _, _, err := ssh.ParseKnownHosts(bytes.Join(fields[:fieldCount], []byte(" ")))
	statedType := string(fields[fieldCount-2])
	if err != nil || key.Type() != statedType {
		return knownHostsLine{}, false
	}

	switch marker {
	case markerRevoked:
		return knownHostsLine{marker: marker, patterns: patterns, key: PlainKeyOf(key)}, true
	case markerAuthority, "":
		return knownHostsLine{marker: marker, patterns: patterns, key: KeyOf(key)}, true
	default:
		return knownHostsLine{}, false
	}
}

// Lookup returns what the file says about a host, together with the policy.
func (k KnownHosts) Lookup(host string, port int, policy Policy) Trust {
	name := strings.ToLower(host)
	var trust Trust
	if port == defaultSSHPort {
		trust = k.lookupName(name)
	} else {
		trust = k.lookupWithPort(name, port, policy)
	}

	if trust.HasKeys() || len(trust.Revoked) > 0 {
		trust.Source = "in known_hosts"
	}
	trust.Policy = policy
	return trust
}

// lookupWithPort looks for [NAME]:PORT. Like OpenSSH, it also looks at the name alone: always for authorities and
// revocations, and for keys if there are none for the port.
func (k KnownHosts) lookupWithPort(name string, port int, policy Policy) Trust {
	trust := k.lookupName("[" + name + "]:" + strconv.Itoa(port))
	portless := k.lookupName(name)
	hasPortlessAuthority := len(portless.Authorities) > 0
	trust.KeepsPin = !policy.Strict && !trust.HasKeys() && hasPortlessAuthority

	// To OpenSSH, a key that differs from the portless ones is a new key and not a changed one. So those keys only
	// matter where a new key would be refused.
	refusesNewKey := policy.Strict || hasPortlessAuthority
	if len(trust.Keys) == 0 && refusesNewKey {
		trust.Keys = portless.Keys
	}
	trust.Authorities = appendMissing(trust.Authorities, portless.Authorities...)
	trust.AddRevocations(portless)
	return trust
}

func (k KnownHosts) lookupName(name string) Trust {
	var trust Trust
	for _, line := range k {
		if !line.matches(name) {
			continue
		}
		switch line.marker {
		case markerRevoked:
			trust.Revoked = appendMissing(trust.Revoked, line.key)
		case markerAuthority:
			trust.Authorities = appendMissing(trust.Authorities, line.key)
		default:
			trust.Keys = appendMissing(trust.Keys, line.key)
		}
	}
	return trust
}

// matches reports whether any pattern matches the name, and no negated one does.
func (l knownHostsLine) matches(name string) bool {
	hashed, isHashed := strings.CutPrefix(l.patterns[0], "|1|")
	if isHashed {
		// A hashed name cannot be combined with other patterns.
		return len(l.patterns) == 1 && matchesHash(hashed, name)
	}

	matched := false
	for _, pattern := range l.patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if !matchesPattern(pattern, name) {
			continue
		}
		if negated {
			return false
		}
		matched = true
	}
	return matched
}

// matchesHash compares a name with SALT|HASH, as HashKnownHosts writes it.
func matchesHash(hashed, name string) bool {
	encodedSalt, encodedHash, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	if err != nil {
		return false
	}
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == encodedHash
}

// matchesPattern treats only * and ? as wildcards, as OpenSSH does.
func matchesPattern(pattern, name string) bool {
	escaped := strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(strings.ToLower(pattern))
	matched, _ := path.Match(escaped, name) // With those two escaped, no pattern is malformed.
	return matched
}
