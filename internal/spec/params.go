package spec

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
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
	sources := slices.DeleteFunc([]bool{r.Env.IsSet(), r.File.IsSet(), r.Sops.IsSet()}, func(given bool) bool { return !given })
	if len(sources) != 1 || r.Key.IsSet() && !r.Sops.IsSet() {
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
	switch referenceKind(node) {
	case "env", "file", "sops":
		return document.Decode(node, key, &p.secret, problems)
	case "output":
		document.Decode(node, key, &p.output, problems)
		if !p.output.Output.IsSet() {
			problems.Add(node.At, "%s names no output; write {output: TASK.NAME}", key)
		}
		return p.output.Output.Valid
	case "value":
		return p.decodeValue(node.Fields[0].Value, key, problems)
	}
	refuseNestedReferences(node, key, problems)
	return p.decodeValue(node, key, problems)
}

// referenceKind returns the key that makes a map a reference or an escape, or "".
func referenceKind(node *document.Node) string {
	if len(node.Fields) == 0 {
		return ""
	}
	lead := node.Fields[0].Key
	// Tools that sort keys put "key" before "sops", and people put "server" before "output".
	pair := lead + " " + node.Fields[len(node.Fields)-1].Key
	if len(node.Fields) == 2 && (pair == "key sops" || pair == "server output") {
		lead = node.Fields[1].Key
	}
	if slices.Contains([]string{"env", "file", "sops", "output"}, lead) || lead == "value" && len(node.Fields) == 1 {
		return lead
	}
	return ""
}

// refuseNestedReferences keeps {password: {env: PW}} from reaching a script as that very map.
// {env: production} is plainly data, and passes.
func refuseNestedReferences(node *document.Node, key string, problems *document.Problems) {
	children := slices.Clone(node.Items)
	for _, field := range node.Fields {
		children = append(children, field.Value)
	}
	for _, child := range children {
		kind := referenceKind(child)
		if kind == "" || kind == "value" || !document.Decode(child, key, new(param), &document.Problems{}) || len(child.Fields) > 2 ||
			kind == "env" && child.Fields[0].Value.Text != strings.ToUpper(child.Fields[0].Value.Text) {
			refuseNestedReferences(child, key, problems)
			continue
		}
		problems.Add(child.At, "a reference must be a whole parameter, not a part of %s; make it one of its own or, if this is only data, wrap the parameter in {value: ...}", key)
	}
}

// replacesWhole says where an overlay's map must not be merged into the base's: a parameter or
// a passphrase that becomes another kind of reference, or stops or starts being one.
func replacesWhole(path []string, base, overlay *document.Node) bool {
	if len(path) == 0 || !slices.Contains([]string{"passphrase", "kubeconfig"}, path[len(path)-1]) && (len(path) != 4 || path[0] != "tasks" || path[2] != "params") {
		return false
	}
	amends := len(overlay.Fields) == 1 && slices.Contains([]string{"sops key", "output server"}, referenceKind(base)+" "+overlay.Fields[0].Key)
	return referenceKind(base) != referenceKind(overlay) && !amends
}

func (p *param) decodeValue(node *document.Node, key string, problems *document.Problems) bool {
	p.value = node.Text
	// As text, false would be true to a template's "if".
	if node.Kind != document.Scalar || !node.Quoted && slices.Contains([]string{"true", "false", "True", "False", "TRUE", "FALSE"}, node.Text) {
		p.structured = true
	}
	if node.Kind != document.Scalar {
		p.value = string(node.JSON())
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
func (l *loader) plannedParams(params named[param]) (planned []desired.Param, size int) {
	for _, entry := range params {
		param := desired.Param{Name: entry.Key, Value: entry.V.value, Structured: entry.V.structured}
		secret := l.secret(entry.V.secret)
		if secret.Kind != "" {
			param.Secret = l.register(secret)
		}
		planned, size = append(planned, param), size+len("PARAM_=")+len(param.Name)+len(param.Value)
	}
	return planned, size
}
