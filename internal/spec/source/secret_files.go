package source

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/schema"
)

// SecretFiles returns the paths of all files that the documents name as secrets or as private SSH keys.
//
// It searches the documents as they were written, and not the merged and decoded spec, because a file stays a secret
// when an overlay replaces the reference to it, and when the current command does not use it.
func (r *Resolver) SecretFiles(documents []*document.Node) []string {
	var paths []string
	for _, root := range documents {
		visitSecretPaths(root, "", func(node *document.Node) {
			written := document.ValueAt(schema.LocalPath(node.Text), node.At)
			paths = append(paths, r.File(written).Path)
		})
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// visitSecretPaths calls visit for each scalar below node that is the path of a secret. key is the node's own key.
func visitSecretPaths(node *document.Node, key string, visit func(path *document.Node)) {
	// Directly under params, "value" and "values" are the names of parameters. Elsewhere they hold plain data: an
	// escaped literal, and the values of a Helm chart.
	isParams := key == "params"
	if schema.ReferenceOf(node) == schema.LiteralValue && !isParams {
		return
	}

	for _, item := range node.Items {
		visitSecretPaths(item, "", visit)
	}
	for _, field := range node.Fields {
		namesSecret := isFileReference(node, key, field) || isPrivateKey(key, field)
		if namesSecret && field.Value.Kind == document.Scalar {
			visit(field.Value)
		} else if field.Key != "values" || isParams {
			visitSecretPaths(field.Value, field.Key, visit)
		}
	}
}

// isFileReference reports whether field is the file or sops key that makes its parent a reference.
func isFileReference(parent *document.Node, parentKey string, field document.Field) bool {
	// In these maps the user chooses the keys, so one that is called "file" is not a reference.
	if slices.Contains([]string{"params", "labels", "headers"}, parentKey) {
		return false
	}
	reference := schema.ReferenceOf(parent)
	isFile := reference == schema.FileReference || reference == schema.SopsReference
	return isFile && field.Key == string(reference)
}

// isPrivateKey reports whether field names a private SSH key. A .pub file only selects a key in the agent.
func isPrivateKey(parentKey string, field document.Field) bool {
	isLogin := parentKey == "ssh" || parentKey == "bastion"
	return isLogin && field.Key == "key" && !strings.HasSuffix(field.Value.Text, ".pub")
}
