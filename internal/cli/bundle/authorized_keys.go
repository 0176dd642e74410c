package bundle

import (
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// authorizedKeysLoader reads the items of ssh.authorized_keys, each only once.
type authorizedKeysLoader struct {
	problems *document.Problems
	// lines has the keys of each item that has been read. The items have no position, so that equal ones are one.
	lines map[source.File][]string
	// sets has each distinct list of keys, under its digest.
	sets map[digest.Digest][]string
}

func newAuthorizedKeysLoader(problems *document.Problems) *authorizedKeysLoader {
	return &authorizedKeysLoader{
		problems: problems,
		lines:    map[source.File][]string{},
		sets:     map[digest.Digest][]string{},
	}
}

// addSet adds the keys of these items to sets, and returns their digest. It returns "" if there are no keys.
func (l *authorizedKeysLoader) addSet(items []source.File) digest.Digest {
	var set []string
	for _, item := range items {
		lookup := source.File{Path: item.Path, Content: item.Content}
		if _, ok := l.lines[lookup]; !ok {
			l.lines[lookup] = l.read(item)
		}
		set = append(set, l.lines[lookup]...)
	}
	if len(set) == 0 {
		return ""
	}

	setDigest := digest.Of([]byte(strings.Join(set, "\n")))
	l.sets[setDigest] = set
	return setDigest
}

// read returns the lines of an item without blank lines and comments.
func (l *authorizedKeysLoader) read(item source.File) []string {
	content := item.Content
	if item.Path != "" {
		data, err := source.ReadFile(item.Path, fileio.MaxKeyBytes)
		if err != nil {
			l.problems.Add(item.At, "this is neither a public key nor a readable file of them: %v", err)
			return nil
		}
		content = string(data)
	}

	var keys []string
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		// The parser stops at a carriage return, so what follows one would reach the host unchecked.
		if strings.Contains(line, "\r") || schema.Validate[hostkey.Key](line) != nil {
			at := document.Position{File: item.Path, Line: i + 1, Column: 1}
			l.problems.Add(at, "this is not a public key; put one on each line, as in authorized_keys")
			return nil
		}
		keys = append(keys, line)
	}
	return keys
}
