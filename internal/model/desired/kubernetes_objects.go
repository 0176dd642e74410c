package desired

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Kind is a kind of Kubernetes object, in lower case.
type Kind string

// The kinds that a spec can name.
const (
	Deployment    Kind = "deployment"
	StatefulSet   Kind = "statefulset"
	DaemonSet     Kind = "daemonset"
	Pod           Kind = "pod"
	Kustomization Kind = "kustomization"
	HelmRelease   Kind = "helmrelease"
)

// ParseKind parses one of the allowed kinds in any case, in the plural, or by its short name.
func ParseKind(word string, allowed ...Kind) (Kind, error) {
	shortNames := map[string]Kind{
		"deploy": Deployment,
		"sts":    StatefulSet,
		"ds":     DaemonSet,
		"po":     Pod,
		"ks":     Kustomization,
		"hr":     HelmRelease,
	}
	lower := strings.ToLower(word)

	var names []string
	for _, kind := range allowed {
		if kind == shortNames[lower] || string(kind) == strings.TrimSuffix(lower, "s") {
			return kind, nil
		}
		names = append(names, string(kind))
	}
	return "", fmt.Errorf("%q is not a kind that fits here%s", word, text.Suggest(lower, names))
}

// Object names a Kubernetes object.
type Object struct {
	Namespace string `json:"namespace"`
	Kind      Kind   `json:"kind"`
	Name      string `json:"name"`
}

// String returns NAMESPACE/KIND/NAME.
func (o Object) String() string { return o.Namespace + "/" + string(o.Kind) + "/" + o.Name }

// ParseWorkload parses the NAMESPACE/KIND/NAME of a Deployment, a StatefulSet or a DaemonSet.
func ParseWorkload(written string) (Object, error) {
	parts := strings.Split(written, "/")
	if len(parts) != 3 || !IsObjectName(parts[0]) || !IsObjectName(parts[2]) {
		return Object{}, fmt.Errorf(
			"%q is not NAMESPACE/KIND/NAME; write it in lower case, like shop/deployment/storefront", written)
	}
	kind, err := ParseKind(parts[1], Deployment, StatefulSet, DaemonSet)
	return Object{Namespace: parts[0], Kind: kind, Name: parts[2]}, err
}

// IsObjectName reports whether Kubernetes could have an object or a namespace of this name.
func IsObjectName(name string) bool {
	if name == "" || len(name) > 253 {
		return false
	}
	hasValidCharacters := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
	hasValidEnds := strings.Trim(name, "-.") == name
	return hasValidCharacters && hasValidEnds
}

// Patterns are names in which * stands for anything but a slash.
type Patterns []string

// Match reports whether any pattern matches the name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // Malformed patterns are refused when the spec is loaded.
		return matched
	})
}
