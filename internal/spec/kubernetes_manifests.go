package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	maxObjects       = 5000
	maxManifestBytes = 32 << 20
)

// Delivery is the manifests and releases, which lack only their secrets.
type Delivery struct {
	manifests.Content
	// Secrets goes by the releases' indexes.
	Secrets []ReleaseSecrets
	At      document.Position
}

type deliverySection struct {
	Manifests []optional[manifestSource] `key:"manifests"`
	Helm      named[releaseSection]      `key:"helm"`
}

// manifestSource is a path, or a map that has one.
type manifestSource struct {
	Path      optional[localPath]  `key:"path"`
	Namespace optional[objectName] `key:"namespace"`
}

func (s *manifestSource) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	type fields manifestSource
	if node.Kind == document.Scalar {
		return document.Decode(node, key, &s.Path, problems)
	}
	if document.Decode(node, key, (*fields)(s), problems) && !s.Path.IsSet() {
		problems.Add(node.At, "this names no file or folder; write {path: PATH, namespace: NAME}, or only the path")
	}
	return s.Path.Valid
}

func (manifestSource) Schema() document.Schema {
	type fields manifestSource
	return nameOr[fields]()
}

func (l *loader) addDelivery(section kubernetesSection) {
	d := &l.spec.Kubernetes.Delivery
	d.At = l.file.Kubernetes.At()
	seen := map[manifests.Ref]document.Position{}
	for _, source := range section.Manifests {
		for _, file := range l.manifestFiles(l.locate(source.V.Path)) {
			if l.problems.IsFull() {
				return
			}
			l.addManifest(file, string(source.V.Namespace.Or("default")), seen)
		}
	}
	l.addReleases(section.Helm)
	switch {
	case d.IsEmpty():
	case !section.Kubeconfig.IsSet():
		l.problems.Add(d.At, "manifests and helm need a way to the API; add kubeconfig")
	case len(d.Objects) > maxObjects:
		l.problems.Add(d.At, "the manifests have %d objects, which is over the limit of %d; leave some to a chart, or to Flux", len(d.Objects), maxObjects)
	default:
		l.spec.Desired.Kubernetes.ManifestsDigest = d.Digest()
	}
}

// manifestFiles returns a file, or the YAML and JSON files below a folder by name.
func (l *loader) manifestFiles(source File) (files []File) {
	if source.Path == "" {
		return nil
	}
	if info, err := os.Stat(source.Path); err != nil || !info.IsDir() {
		return []File{source}
	}
	err := fs.WalkDir(os.DirFS(source.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(source.Path, name)
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, File{Path: path, At: source.At})
		default:
			// Passing over it in silence would prune all that is behind it.
			info, err := os.Stat(path)
			if err == nil && info.IsDir() {
				l.problems.Add(source.At, "%s is a link to a folder, which is not followed; name that folder in manifests, and move the link away", path)
			}
		}
		return nil
	})
	if err != nil {
		l.problems.Add(source.At, "cannot read %s: %v", source.Path, err)
	} else if len(files) == 0 {
		l.problems.Add(source.At, "%s has no .yaml, .yml or .json file; to remove all that came from it, take it out of manifests", source.Path)
	}
	return files
}

func (l *loader) addManifest(file File, namespace string, seen map[manifests.Ref]document.Position) {
	d := &l.spec.Kubernetes.Delivery
	data, read := l.readWhole(file)
	// A redirection that failed leaves such a file, and must not prune what was in it.
	if read && strings.TrimSpace(string(document.ToUTF8(data))) == "" {
		l.problems.Add(document.Position{File: file.Path}, "is empty; delete it, or write a comment in it")
	}
	for _, doc := range manifests.ParseDocuments(file.Path, data, l.problems) {
		objects, err := doc.Objects(namespace)
		if err != nil {
			l.problems.Add(doc.At, "%v", err)
			continue
		}
		for _, object := range objects {
			if first, twice := seen[object.Ref]; twice {
				l.problems.Add(doc.At, "%s is also at %s; keep one", object.Ref, first)
			}
			object.Source = fmt.Sprintf("%s:%d", relativeTo(l.dir, file.Path), doc.At.Line)
			seen[object.Ref], d.Objects = doc.At, append(d.Objects, object)
		}
	}
}

func (l *loader) readWhole(file File) (data []byte, read bool) {
	if file.Path == "" {
		return nil, false
	}
	data, err := fileio.Read(file.Path, maxManifestBytes)
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	if err == nil {
		err = document.CheckAliases(data)
	}
	switch {
	case tooLarge:
		l.problems.Add(file.At, "%s is over the limit of 32 MiB for a file; split it", file.Path)
	case errors.As(err, new(*fs.PathError)):
		l.problems.Add(file.At, "cannot read it: %v", err)
	case err != nil:
		l.problems.Add(document.Position{File: file.Path}, "%v", err)
	default:
		return data, true
	}
	return nil, false
}
