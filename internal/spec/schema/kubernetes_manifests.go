package schema

import "github.com/slipway/slipway/internal/base/document"

// ManifestSource is an item of kubernetes.manifests. It is written as a path, or as a map that has one.
type ManifestSource struct {
	Path      document.Value[LocalPath]  `key:"path"`
	Namespace document.Value[ObjectName] `key:"namespace"`
}

type manifestSourceFields ManifestSource

// DecodeNode implements document.Decodable.
func (s *ManifestSource) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return s.Path.DecodeNode(node, key, problems)
	}
	decoded := document.Decode(node, key, (*manifestSourceFields)(s), problems)
	if decoded && !s.Path.IsSet() {
		problems.Add(node.At, "this names no file or folder; write {path: PATH, namespace: NAME}, or only the path")
	}
	return s.Path.Valid
}

// Schema implements document.SchemaProvider.
func (ManifestSource) Schema() document.Schema { return nameOr[manifestSourceFields]() }

// HelmRelease is an entry of kubernetes.helm.
type HelmRelease struct {
	Chart        document.Value[LocalPath]   `key:"chart"`
	Repo         document.Value[WebURL]      `key:"repo"`
	Version      document.Value[string]      `key:"version"`
	SHA256       document.Value[string]      `key:"sha256"`
	Username     document.Value[string]      `key:"username"`
	Password     document.Value[SecretRef]   `key:"password"`
	CA           document.Value[LocalPath]   `key:"ca"`
	Namespace    document.Value[ObjectName]  `key:"namespace"`
	ValuesFiles  []document.Value[LocalPath] `key:"values_files"`
	Values       document.Value[AnyMap]      `key:"values"`
	SecretValues document.Map[SecretRef]     `key:"secret_values"`
	Wait         document.Value[bool]        `key:"wait"`
	Timeout      document.Value[Duration]    `key:"timeout"`
}

// AnyMap accepts any map without decoding it. The content is in the Node of the enclosing document.Value.
type AnyMap struct{}

// DecodeNode implements document.Decodable.
func (*AnyMap) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	return document.ExpectKind(document.Mapping, node, key, problems)
}

// Schema implements document.SchemaProvider.
func (AnyMap) Schema() document.Schema { return document.Schema{Type: []string{"object", "null"}} }
