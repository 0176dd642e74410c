package secrets

import (
	"bytes"
	"strings"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/stores/ini"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/sopsfile"
	"github.com/slipway/slipway/internal/base/text"
)

// parseFields returns the keys of a decrypted file. A file that cannot be parsed has none. The parsers' errors are
// dropped, because they may quote the file.
func parseFields(plain []byte, format sopsfile.Format) []document.Field {
	decoded, err := text.Decode(plain)
	if err != nil {
		return nil
	}

	switch format {
	case sopsfile.Dotenv:
		return parseDotenv(decoded)
	case sopsfile.INI:
		return parseINI(decoded)
	default:
		root := document.Read("", bytes.NewReader(decoded), &document.Problems{})
		if root == nil {
			return nil
		}
		return root.Fields
	}
}

// parseDotenv reads a .env file as sops does: KEY=VALUE without quoting, and with \n for a line break.
func parseDotenv(plain []byte) []document.Field {
	var fields []document.Field
	for line := range strings.Lines(string(plain)) {
		key, value, found := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		if found && !strings.HasPrefix(key, "#") {
			value = strings.ReplaceAll(value, `\n`, "\n")
			fields = append(fields, document.Field{Key: key, Value: &document.Node{Text: value}})
		}
	}
	return fields
}

// parseINI returns each section as a map. The keys above the first section have no section in their path.
func parseINI(plain []byte) []document.Field {
	branches, err := ini.NewStore(&config.INIStoreConfig{}).LoadPlainFile(plain)
	if err != nil {
		return nil
	}
	sections := branchFields(branches[0])
	// The parser always puts the unnamed section first.
	return append(sections[0].Value.Fields, sections[1:]...)
}

// branchFields converts the maps and strings of a tree, and leaves out its comments.
func branchFields(branch sops.TreeBranch) []document.Field {
	var fields []document.Field
	for _, item := range branch {
		key, _ := item.Key.(string)
		switch value := item.Value.(type) {
		case string:
			fields = append(fields, document.Field{Key: key, Value: &document.Node{Text: value, Quoted: true}})
		case sops.TreeBranch:
			section := &document.Node{Kind: document.Mapping, Fields: branchFields(value)}
			fields = append(fields, document.Field{Key: key, Value: section})
		}
	}
	return fields
}

// lookUp follows a path of dot-separated keys, which may have dots themselves. If there is no such value, it returns
// nil and a clause that suggests other keys.
func lookUp(fields []document.Field, path string) (node *document.Node, hint string) {
	var keys []string
	for _, field := range fields {
		if field.Key == path {
			return field.Value, ""
		}
		keys = append(keys, field.Key)
	}

	// Several keys may begin the path, as the sections db and db.replica do.
	hint = text.Suggest(path, keys)
	for _, field := range fields {
		rest, isBelow := strings.CutPrefix(path, field.Key+".")
		if !isBelow || field.Value.Kind != document.Mapping {
			continue
		}
		node, hint = lookUp(field.Value.Fields, rest)
		if node != nil {
			break
		}
	}
	return node, hint
}
