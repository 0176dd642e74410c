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
		if err == nil {
			known = append(known, knownLine{marker: marker, patterns: patterns, key: KeyOf(key)})
		}
	}
	return known
}

// Lookup returns what the file says of a host.
func (k KnownHosts) Lookup(host string, port int) Trust {
	name := strings.ToLower(host)
	if port != 22 {
		name = "[" + name + "]:" + strconv.Itoa(port)
	}
	var trust Trust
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
		if trust.Source = "in known_hosts"; !slices.Contains(*keys, line.key) {
			*keys = append(*keys, line.key)
		}
	}
	return trust
}

func (l knownLine) matches(name string) bool {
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

func matchesPattern(pattern, name string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	matched, _ := path.Match(strings.ReplaceAll(strings.ToLower(pattern), "[", `\[`), name)
	return matched
}
