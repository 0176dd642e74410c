package sopsfile

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway/slipway/internal/base/text"
)

// Format is the name by which sops knows a file format.
type Format string

// The formats of sops. It stores a binary file as JSON with the single key BinaryKey.
const (
	YAML   Format = "yaml"
	JSON   Format = "json"
	Dotenv Format = "dotenv"
	INI    Format = "ini"
	Binary Format = "binary"
)

// BinaryKey is the key under which sops stores the content of a binary file.
const BinaryKey = "data"

// encryptedPrefix starts every value that sops has encrypted, and so the MAC that every sops file has.
const encryptedPrefix = "ENC["

// IsEncrypted reports whether content has the metadata of sops, in any format and in any of its YAML documents.
func IsEncrypted(content []byte) bool {
	return storedFormat(content) != ""
}

// FormatOf returns the format of an encrypted file, or "" if it is not one. The content decides. The name counts only
// for JSON, which is also valid YAML, and is how a binary file is stored.
func FormatOf(name string, content []byte) Format {
	stored := storedFormat(content)
	named := formatOfExtension(filepath.Ext(name))
	switch {
	case stored == Binary && named == JSON:
		return JSON
	case stored == JSON && named == YAML:
		return YAML
	}
	return stored
}

// FormatInName returns the last format that any part of a file's name mentions, as in secrets.yaml.enc and
// .env.production, or "" if there is none.
func FormatInName(name string) Format {
	parts := strings.Split(strings.ToLower(filepath.Base(name)), ".")
	for _, part := range slices.Backward(parts[1:]) {
		format := formatOfExtension("." + part)
		if format != "" {
			return format
		}
	}
	return ""
}

func formatOfExtension(extension string) Format {
	return map[string]Format{".yaml": YAML, ".yml": YAML, ".json": JSON, ".env": Dotenv, ".ini": INI}[extension]
}

func storedFormat(content []byte) Format {
	content = normalize(content)
	switch {
	case !bytes.Contains(content, []byte(encryptedPrefix)):
		return ""
	case json.Valid(content):
		return jsonFormat(content)
	case regexp.MustCompile(`(?m)^sops_mac=ENC\[`).Match(content):
		return Dotenv
	case regexp.MustCompile(`(?ms)^\[sops\]$.*^mac *= *ENC\[`).Match(content):
		return INI
	case hasYAMLMetadata(content):
		return YAML
	}
	return ""
}

// normalize undoes what an editor, a shell or a git checkout on Windows does to a file.
func normalize(content []byte) []byte {
	decoded, err := text.Decode(content)
	if err != nil {
		return content
	}
	return text.NormalizeNewlines(decoded)
}

type metadata struct {
	MAC string `json:"mac" yaml:"mac"`
}

func (m metadata) isPresent() bool { return strings.HasPrefix(m.MAC, encryptedPrefix) }

func jsonFormat(content []byte) Format {
	// What has another shape leaves the metadata empty.
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(content, &fields)
	var found metadata
	_ = json.Unmarshal(fields["sops"], &found)

	switch {
	case !found.isPresent():
		return ""
	case len(fields) == 2 && bytes.HasPrefix(fields[BinaryKey], []byte(`"`)):
		return Binary
	}
	return JSON
}

func hasYAMLMetadata(content []byte) bool {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); err != nil {
			return false
		}
		var document struct {
			Sops metadata `yaml:"sops"`
		}
		_ = root.Decode(&document) // A document of another shape leaves the metadata empty.
		if document.Sops.isPresent() {
			return true
		}
	}
}
