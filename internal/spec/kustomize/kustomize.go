// Package kustomize builds a folder that has a Kustomization, as kubectl apply -k does, and decrypts the sops files
// that the build reads.
//
// Start with FileIn and Build. Plain text is never written to disk, and no error holds any.
package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const maxErrorBytes = 1000

// ErrNeedsAccess means that a build without Options.HasAccess has met an encrypted file or a URL.
var ErrNeedsAccess = errors.New("the build needs a key or the network")

// Options say what a build may do.
type Options struct {
	// HasAccess lets the build decrypt files and fetch remote bases.
	HasAccess bool
}

// Result is what a build has made, and from what.
type Result struct {
	Objects []json.RawMessage
	// Files has the absolute paths, with links resolved, of all files that the build has read.
	Files []string
	// Decrypted has the values that were encrypted.
	Decrypted []string
}

// IsKustomization reports whether a file has one of the names under which kustomize looks for a Kustomization.
func IsKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// FileIn returns the path of a folder's Kustomization, or "" if it has none.
func FileIn(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		path := filepath.Join(folder, name)
		info, err := os.Lstat(path)
		if err == nil && !info.IsDir() {
			return path
		}
	}
	return ""
}

// Build returns the objects of a folder's Kustomization. With an error, the result has only the files read so far.
func Build(folder string, options Options) (Result, error) {
	// kustomize would take some relative paths, such as github.com/a/b, for URLs.
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return Result{}, err
	}

	files := newFileSystem(options)
	objects, err := run(files, absolute)
	result := Result{Files: files.read}
	switch {
	case files.refusal != nil:
		return result, files.refusal
	case err != nil:
		masks := mask.Masks{}.AddValues(slices.Concat(files.decrypted, files.secretLiterals)...)
		reason := masks.Line(manifests.HideUnknownAnchor(err.Error()), maxErrorBytes)
		return result, fmt.Errorf("kustomize cannot build this: %s%s", reason, cureFor(err))
	}
	result.Objects = objects
	result.Decrypted = files.decrypted
	return result, nil
}

func run(files *fileSystem, folder string) (objects []json.RawMessage, err error) {
	// The library panics on some malformed patches and replacements.
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("it crashed with %v; look for a malformed patch", cause)
		}
	}()

	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	// A spec can name any file anyway. Remote bases stay confined to their repositories, whatever this says.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(files, folder)
	if err != nil {
		return nil, err
	}

	for _, resource := range built.Resources() {
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", resource.GetKind(), resource.GetName(), err)
		}
		objects = append(objects, encoded)
	}
	return objects, nil
}

// cureFor answers the errors that ask for a flag of the kustomize command.
func cureFor(err error) string {
	switch {
	case strings.Contains(err.Error(), "--enable-helm"):
		return "; Slipway has no such flag, so move the chart to kubernetes.helm"
	case strings.Contains(err.Error(), "external plugins disabled"):
		return "; Slipway runs no plugins, and decrypts the sops files in resources and secretGenerator by itself"
	default:
		return ""
	}
}
