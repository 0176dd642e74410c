package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/plan"
)

// param is a parameter's value as the script will see it.
type param string

func (p *param) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Mapping && len(node.Fields) > 0 {
		// JSON writers sort keys, which puts a sops reference's "key" first.
		lead := node.Fields[0]
		if len(node.Fields) > 1 && lead.Key == "key" && node.Fields[1].Key == "sops" {
			lead = node.Fields[1]
		}
		switch {
		case slices.Contains([]string{"env", "file", "sops", "output"}, lead.Key):
			problems.Add(lead.At, "%s: {%s: ...} is a reference, which this version of Slipway does not support; to pass the map itself, wrap it in {value: ...}", key, lead.Key)
			return false
		case lead.Key == "value" && len(node.Fields) == 1:
			node = lead.Value
		}
	}
	value := node.Text
	if node.Kind != document.Scalar {
		value = string(node.JSON())
	}
	switch {
	case strings.ContainsRune(value, 0):
		problems.Add(node.At, "%s: a variable cannot hold a NUL character; encode it, for example as base64", key)
	case len(value) > maxParamBytes:
		problems.Add(node.At, "%s is over the limit of 64 KiB for a parameter; put it in a file in the task's folder", key)
	default:
		*p = param(value)
		return true
	}
	return false
}

// checkParamNames looks at the parameters that were written in one place.
func checkParamNames(params named[param], problems *document.Problems) {
	seen := map[string]string{}
	for _, entry := range params {
		variable := strings.ToUpper(entry.Key)
		if !spelled(entry.Key, alphanumeric+"_", "") {
			problems.Add(entry.At, "parameter %q cannot become a shell variable; use up to 63 letters, digits and underscores", entry.Key)
		} else if other, taken := seen[variable]; taken {
			problems.Add(entry.At, "parameters %q and %q would both be PARAM_%s; rename one", other, entry.Key, variable)
		}
		seen[variable] = entry.Key
	}
}

// finalParams lets later parameters win, and returns them by name with their total size.
func finalParams(layered named[param]) (params []plan.Param, size int) {
	values := map[string]string{}
	for _, entry := range layered {
		values[strings.ToUpper(entry.Key)] = string(entry.V)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		params = append(params, plan.Param{Name: name, Value: values[name]})
		size += len("PARAM_=") + len(name) + len(values[name])
	}
	return params, size
}
