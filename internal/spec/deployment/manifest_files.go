package deployment

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/kustomize"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const defaultNamespace = "default"

// manifestFile is a file of objects, or a Kustomization.
type manifestFile struct {
	source.File
	// name is the path relative to the spec.
	name string
	// namespace is for the objects that name none.
	namespace string
	// isImplicit is true if the spec names neither the file nor, for a Kustomization, its own folder.
	isImplicit bool
}

func listManifestFiles(in *source.Input, items []document.Value[schema.ManifestSource]) []manifestFile {
	var files []manifestFile
	for _, item := range items {
		named := in.Resolver.File(item.V.Path)
		paths := []string{named.Path}
		if isFolder(named.Path) {
			paths = listFolder(named, in.Problems)
		}

		for _, path := range paths {
			files = append(files, manifestFile{
				File:       source.File{Path: path, At: named.At},
				name:       in.Resolver.Relative(path),
				namespace:  string(item.V.Namespace.Or(defaultNamespace)),
				isImplicit: path != named.Path && path != kustomize.FileIn(named.Path),
			})
		}
	}
	return files
}

// listFolder returns the YAML and JSON files below a folder, in the order of their names. It skips hidden files and
// folders. Of a folder that has a Kustomization, it returns only that.
func listFolder(named source.File, problems *document.Problems) []string {
	var paths []string
	err := fs.WalkDir(os.DirFS(named.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(named.Path, name)
		isHidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return err
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() && kustomize.FileIn(path) != "":
			paths = append(paths, kustomize.FileIn(path))
			return fs.SkipDir
		case isHidden || entry.IsDir():
		case hasManifestExtension(name):
			paths = append(paths, path)
		case isFolder(path):
			// Skipping the link silently would prune every object behind it from the cluster.
			problems.Add(named.At,
				"%s is a link to a folder, which is not followed; name that folder in manifests, and move the link away", path)
		}
		return nil
	})

	if err != nil {
		problems.Add(named.At, "cannot read %s: %v", named.Path, err)
	} else if len(paths) == 0 {
		problems.Add(named.At,
			"%s has no .yaml, .yml or .json file; to remove all that came from it, take it out of manifests", named.Path)
	}
	return paths
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func hasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
