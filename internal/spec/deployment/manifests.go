package deployment

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/sopsfile"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/spec/kustomize"
)

const maxObjects = 5000

// manifestSource is a file, and what has been read from it.
type manifestSource struct {
	manifestFile
	// needsAccess is true if the objects have not been read, because that takes a key or the network.
	needsAccess bool
	objects     []locatedObject
	decrypted   []string
	// inputs has the files that a Kustomization is built from.
	inputs []string
}

type locatedObject struct {
	manifests.Object
	at document.Position
}

// readSource decrypts files and fetches remote bases only if it has access.
func readSource(file manifestFile, hasAccess bool, problems *document.Problems) manifestSource {
	s := manifestSource{manifestFile: file}
	read := s.parse
	if kustomize.IsKustomization(file.Path) && file.Path == kustomize.FileIn(filepath.Dir(file.Path)) {
		read = s.build
	}

	var found document.Problems
	for _, doc := range read(hasAccess, &found) {
		s.addObjects(doc, &found)
	}
	masks := mask.Masks{}.AddValues(s.decrypted...)
	for _, problem := range found.List() {
		problems.Add(problem.Position, "%s", masks.Apply(problem.Message))
	}
	return s
}

func (s *manifestSource) parse(hasAccess bool, problems *document.Problems) []manifests.Document {
	content, ok := s.ReadText(problems)
	switch {
	case !ok:
		return nil
	case !sopsfile.IsEncrypted(content):
		return s.parsePlain(content, problems)
	case !hasAccess:
		s.needsAccess = true
		return nil
	}

	plain, err := sopsfile.Decrypt(s.Path, content)
	if err == nil {
		err = document.CheckAliases(plain)
	}
	if err != nil {
		problems.Add(s.At, "%v", err)
		return nil
	}
	s.decrypted = sopsfile.EncryptedValues(s.Path, content, plain)

	// The sections that sops adds move each document further down in the file.
	documents := s.parsePlain(plain, problems)
	stored := manifests.ParseDocuments(s.Path, content, &document.Problems{})
	if len(stored) == len(documents) {
		for i := range documents {
			documents[i].At = stored[i].At
		}
	}
	return documents
}

func (s *manifestSource) parsePlain(content []byte, problems *document.Problems) []manifests.Document {
	// A shell redirection whose command failed leaves an empty file, which must not prune what the file used to hold.
	if len(bytes.TrimSpace(content)) == 0 {
		problems.Add(document.Position{File: s.Path}, "is empty; delete it, or write a comment in it")
	}
	return manifests.ParseDocuments(s.Path, content, problems)
}

func (s *manifestSource) build(hasAccess bool, problems *document.Problems) []manifests.Document {
	at := document.Position{File: s.Path}
	result, err := kustomize.Build(filepath.Dir(s.Path), kustomize.Options{HasAccess: hasAccess})
	s.needsAccess = errors.Is(err, kustomize.ErrNeedsAccess)
	if err != nil && !s.needsAccess {
		problems.Add(at, "%v", err)
	}
	s.inputs = result.Files
	s.decrypted = result.Decrypted

	var documents []manifests.Document
	for _, object := range result.Objects {
		documents = append(documents, manifests.Document{At: at, JSON: object})
	}
	return documents
}

func (s *manifestSource) addObjects(doc manifests.Document, problems *document.Problems) {
	subject := ""
	source := fmt.Sprintf("%s:%d", s.name, doc.At.Line)
	// The objects of a Kustomization have no lines, so a problem has to name its object.
	if doc.At.Line == 0 {
		subject = doc.Title() + ": "
		source = s.name
	}

	objects, err := doc.Objects(s.namespace)
	if err != nil {
		problems.Add(doc.At, "%s%v", subject, err)
		return
	}
	for _, object := range objects {
		object.Source = source
		s.objects = append(s.objects, locatedObject{Object: object, at: doc.At})
	}
}

// collectObjects returns the objects of all sources, and refuses one that is defined twice.
func (d Deployment) collectObjects(sources []manifestSource, problems *document.Problems) []manifests.Object {
	refuseImplicitInputs(sources, problems)

	var objects []manifests.Object
	positions := map[manifests.Ref]document.Position{}
	for _, s := range sources {
		for _, object := range s.objects {
			if other, isDuplicate := positions[object.Ref]; isDuplicate {
				problems.Add(object.at, "%s is also at %s; keep one", object.Ref, other)
			}
			positions[object.Ref] = object.at
			objects = append(objects, object.Object)
		}
	}

	if len(objects) > maxObjects {
		problems.Add(d.At,
			"the manifests have %d objects, which is over the limit of %d; leave some to a chart, or to Flux",
			len(objects), maxObjects)
	}
	return objects
}

// refuseImplicitInputs catches a spec that names the folder above a base and its overlays. That would apply the base by
// itself, and every environment's overlay.
func refuseImplicitInputs(sources []manifestSource, problems *document.Problems) {
	for i, base := range sources {
		if !base.isImplicit {
			continue
		}
		path := kustomize.RealPath(base.Path)
		for j, overlay := range sources {
			if i != j && slices.Contains(overlay.inputs, path) {
				problems.Add(base.At, "%s would be applied by itself, and also as a part of %s; "+
					"name only the folders that you would give to kubectl apply -k", base.name, overlay.name)
				break
			}
		}
	}
}
