package spec

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/plan"
)

// param is a value as the script will see it, or a reference to one.
type param struct {
	value      string
	structured bool
	secret     secretRef
	output     outputRef
}

type secretRef struct {
	Env  optional[string]    `key:"env"`
	File optional[localPath] `key:"file"`
	Sops optional[localPath] `key:"sops"`
	Key  optional[string]    `key:"key"`
}

func (r *secretRef) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	type fields secretRef
	if node.Kind != document.Mapping {
		problems.Add(node.At, "%s is a secret, so it must be a reference: {env: NAME}, {file: PATH} or {sops: PATH, key: KEY}", key)
		return false
	}
	document.Decode(node, key, (*fields)(r), problems)
	sources := slices.DeleteFunc([]bool{r.Env.Given(), r.File.Given(), r.Sops.Given()}, func(given bool) bool { return !given })
	if len(sources) != 1 || r.Key.Given() && !r.Sops.Given() {
		problems.Add(node.At, "%s must be one of {env: NAME}, {file: PATH} and {sops: PATH, key: KEY}; to pass such a map as it is, wrap it in {value: ...}", key)
		return false
	}
	return true
}

type outputRef struct {
	Output optional[string] `key:"output"`
	Server optional[string] `key:"server"`
}

func (p *param) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Mapping && len(node.Fields) > 0 {
		lead := node.Fields[0]
		// Tools that sort keys put "key" before "sops", and people put "server" before "output".
		if pair := lead.Key + " " + node.Fields[len(node.Fields)-1].Key; len(node.Fields) == 2 && (pair == "key sops" || pair == "server output") {
			lead = node.Fields[1]
		}
		switch lead.Key {
		case "env", "file", "sops":
			return document.Decode(node, key, &p.secret, problems)
		case "output":
			if document.Decode(node, key, &p.output, problems); !p.output.Output.Given() {
				problems.Add(lead.At, "%s names no output; write {output: TASK.NAME}", key)
			}
			return p.output.Output.Valid
		case "value":
			if len(node.Fields) == 1 {
				node = lead.Value
			}
		}
	}
	return p.decodeValue(node, key, problems)
}

func (p *param) decodeValue(node *document.Node, key string, problems *document.Problems) bool {
	p.value = node.Text
	// As text, false would be true to a template's "if".
	if node.Kind != document.Scalar || !node.Quoted && (node.Text == "true" || node.Text == "false") {
		p.value, p.structured = string(node.JSON()), true
	}
	switch {
	case strings.ContainsRune(p.value, 0):
		problems.Add(node.At, "%s: a variable cannot hold a NUL character; encode it, for example as base64", key)
	case len(p.value) > MaxParamBytes:
		problems.Add(node.At, "%s is over the limit of 64 KiB for a parameter; put it in a file in the task's folder", key)
	default:
		return true
	}
	*p = param{}
	return false
}

func (l *loader) secret(ref secretRef) Secret {
	switch {
	case ref.Env.Valid:
		return Secret{Kind: "env", Name: ref.Env.V, At: ref.Env.At()}
	case ref.File.Valid:
		return Secret{Kind: "file", Name: l.locate(ref.File).Path, At: ref.File.At()}
	case ref.Sops.Valid:
		return Secret{Kind: "sops", Name: l.locate(ref.Sops).Path, Key: ref.Key.V, At: ref.Sops.At()}
	}
	return Secret{}
}

// register returns the name that the plan knows a secret by. It does not depend on where the command is run.
func (l *loader) register(secret Secret) string {
	name := secret.Name
	if secret.Kind != "env" && !filepath.IsAbs(name) {
		name = relativeTo(l.dir, name)
	}
	name = strings.TrimSuffix(secret.Kind+":"+name+"#"+secret.Key, "#")
	l.spec.Secrets[name] = cmp.Or(l.spec.Secrets[name], secret)
	return name
}

// checkParams looks at the parameters that were written in one place.
func (l *loader) checkParams(params named[param]) {
	seen := map[string]string{}
	for _, entry := range params {
		variable := strings.ToUpper(entry.Key)
		if !spelled(entry.Key, alphanumeric+"_", "") {
			l.problems.Add(entry.At, "parameter %q cannot become a shell variable; use up to 63 letters, digits and underscores", entry.Key)
		} else if other, taken := seen[variable]; taken {
			l.problems.Add(entry.At, "parameters %q and %q would both be PARAM_%s; rename one", other, entry.Key, variable)
		}
		seen[variable] = entry.Key
		l.secret(entry.V.secret)
	}
}

// winners lets later parameters replace earlier ones, and sorts them. A name keeps its first spelling.
func winners(layered named[param]) (params named[param]) {
	byVariable := map[string]document.Entry[param]{}
	for _, entry := range layered {
		entry.Key = cmp.Or(byVariable[strings.ToUpper(entry.Key)].Key, entry.Key)
		byVariable[strings.ToUpper(entry.Key)] = entry
	}
	for _, variable := range slices.Sorted(maps.Keys(byVariable)) {
		params = append(params, byVariable[variable])
	}
	return params
}

// plannedParams returns the parameters and their total size. References to outputs are filled in later.
func (l *loader) plannedParams(params named[param]) (planned []plan.Param, size int) {
	for _, entry := range params {
		param := plan.Param{Name: entry.Key, Value: entry.V.value, Structured: entry.V.structured}
		if secret := l.secret(entry.V.secret); secret.Kind != "" {
			param.Secret = l.register(secret)
		}
		planned, size = append(planned, param), size+len("PARAM_=")+len(param.Name)+len(param.Value)
	}
	return planned, size
}
