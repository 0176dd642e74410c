package deployment

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const defaultNamespace = "default"

func readManifests(in *source.Input, items []document.Value[schema.ManifestSource]) []manifests.Object {
	reader := manifestReader{Input: in, positions: map[manifests.Ref]document.Position{}}
	for _, item := range items {
		namespace := string(item.V.Namespace.Or(defaultNamespace))
		for _, file := range listManifestFiles(in.Resolver.File(item.V.Path), in.Problems) {
			if in.Problems.IsFull() {
				return reader.objects
			}
			reader.readFile(file, namespace)
		}
	}
	return reader.objects
}

// listManifestFiles returns the file itself or, for a folder, the YAML and JSON files below it in the order of their
// names. It skips hidden files and folders.
func listManifestFiles(named source.File, problems *document.Problems) []source.File {
	if !isFolder(named.Path) {
		return []source.File{named}
	}

	var files []source.File
	err := fs.WalkDir(os.DirFS(named.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(named.Path, name)
		isHidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return err
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case isHidden || entry.IsDir():
		case hasManifestExtension(name):
			files = append(files, source.File{Path: path, At: named.At})
		case isFolder(path):
			// Skipping the link silently would prune every object behind it from the cluster.
			problems.Add(named.At,
				"%s is a link to a folder, which is not followed; name that folder in manifests, and move the link away", path)
		}
		return nil
	})

	if err != nil {
		problems.Add(named.At, "cannot read %s: %v", named.Path, err)
	} else if len(files) == 0 {
		problems.Add(named.At,
			"%s has no .yaml, .yml or .json file; to remove all that came from it, take it out of manifests", named.Path)
	}
	return files
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func hasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// manifestReader collects the objects of several files, and refuses one that is defined twice.
type manifestReader struct {
	*source.Input
	objects   []manifests.Object
	positions map[manifests.Ref]document.Position
}

// readFile adds the objects of a file. namespace is for those that name none.
func (r *manifestReader) readFile(file source.File, namespace string) {
	content, ok := file.ReadText(r.Problems)
	if !ok {
		return
	}
	// A shell redirection whose command failed leaves an empty file, which must not prune what the file used to hold.
	if len(bytes.TrimSpace(content)) == 0 {
		r.Problems.Add(document.Position{File: file.Path}, "is empty; delete it, or write a comment in it")
	}

	for _, doc := range manifests.ParseDocuments(file.Path, content, r.Problems) {
		objects, err := doc.Objects(namespace)
		if err != nil {
			r.Problems.Add(doc.At, "%v", err)
			continue
		}
		for _, object := range objects {
			if other, isDuplicate := r.positions[object.Ref]; isDuplicate {
				r.Problems.Add(doc.At, "%s is also at %s; keep one", object.Ref, other)
			}
			r.positions[object.Ref] = doc.At
			object.Source = fmt.Sprintf("%s:%d", r.Resolver.Relative(file.Path), doc.At.Line)
			r.objects = append(r.objects, object)
		}
	}
}
