package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/sopsfile"
	"github.com/slipway/slipway/internal/base/text"
)

const maxFileBytes = 32 << 20

// fileSystem is the disk as kustomize gets to see it. It learns from each Kustomization that it serves what the files
// named there are for, since kustomize asks for them only by their paths.
type fileSystem struct {
	filesys.FileSystem
	options Options

	isResource, isSecretEnv map[string]bool
	// A file in one of these becomes a value of a generated object, byte for byte.
	isInConfigMap, isInSecret map[string]bool

	read           []string
	decrypted      []string
	secretLiterals []string
	// refusal is the first reason for which a file was not served. kustomize drops some errors and buries others.
	refusal error
}

func newFileSystem(options Options) *fileSystem {
	return &fileSystem{
		FileSystem:    filesys.MakeFsOnDisk(),
		options:       options,
		isResource:    map[string]bool{},
		isSecretEnv:   map[string]bool{},
		isInConfigMap: map[string]bool{},
		isInSecret:    map[string]bool{},
	}
}

// ReadFile is the only way in which a build reads a local file.
func (f *fileSystem) ReadFile(path string) ([]byte, error) {
	content, err := fileio.ReadRegular(path, maxFileBytes)
	// kustomize tries every name of a Kustomization, and tries a base as a file first.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) {
		return nil, err
	}

	if err == nil {
		f.read = append(f.read, RealPath(path))
		content, err = f.prepare(path, content)
	}
	if f.refusal == nil {
		f.refusal = err
	}
	return content, err
}

func (f *fileSystem) prepare(path string, content []byte) ([]byte, error) {
	content, err := f.decrypt(path, content)
	if err != nil || f.isInConfigMap[path] || f.isInSecret[path] {
		return content, err
	}

	content, err = text.Decode(content)
	if err == nil {
		err = document.CheckAliases(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// A shell redirection whose command failed leaves an empty file, which must not prune what the file used to hold.
	if f.isResource[path] && len(bytes.TrimSpace(content)) == 0 {
		return nil, fmt.Errorf("%s is empty; take it out of resources, or write a comment in it", path)
	}

	content = text.NormalizeNewlines(content)
	if f.isSecretEnv[path] {
		return content, checkUTF8(path, content)
	}
	if IsKustomization(path) {
		return content, f.learnFrom(filepath.Dir(path), content)
	}
	return content, nil
}

// checkUTF8 comes before kustomize's own check, whose error has the whole line, as text and as numbers.
func checkUTF8(path string, content []byte) error {
	for i, line := range bytes.Split(content, []byte("\n")) {
		if !utf8.Valid(line) {
			return fmt.Errorf("line %d of %s is not UTF-8; save the file as UTF-8", i+1, path)
		}
	}
	return nil
}

// decrypt leaves a file for a ConfigMap encrypted. Its reader has a key, and a ConfigMap is no place for plain secrets.
func (f *fileSystem) decrypt(path string, content []byte) ([]byte, error) {
	switch {
	case !sopsfile.IsEncrypted(content):
		return content, nil
	case f.isInConfigMap[path] && f.isInSecret[path]:
		return nil, fmt.Errorf("%s would be decrypted for a Secret, but not for a ConfigMap; give one of them a copy", path)
	case f.isInConfigMap[path]:
		return content, nil
	case !f.options.HasAccess:
		return nil, ErrNeedsAccess
	}

	plain, err := sopsfile.Decrypt(path, content)
	f.decrypted = append(f.decrypted, sopsfile.EncryptedValues(path, content, plain)...)
	return plain, err
}

func (f *fileSystem) learnFrom(folder string, content []byte) error {
	var kustomization types.Kustomization
	_ = kustomization.Unmarshal(content) // kustomize is about to report the same error.
	kustomization.FixKustomization()

	for _, resource := range kustomization.Resources {
		f.isResource[pathFrom(folder, resource)] = true
	}
	for _, generator := range kustomization.ConfigMapGenerator {
		markFileSources(f.isInConfigMap, folder, generator.FileSources)
	}
	for _, generator := range kustomization.SecretGenerator {
		markFileSources(f.isInSecret, folder, generator.FileSources)
		for _, source := range generator.EnvSources {
			f.isSecretEnv[pathFrom(folder, source)] = true
		}
		for _, literal := range generator.LiteralSources {
			f.secretLiterals = append(f.secretLiterals, afterKey(literal))
		}
	}

	if !f.options.HasAccess && namesURL(kustomization) {
		return ErrNeedsAccess
	}
	return nil
}

func markFileSources(isMarked map[string]bool, folder string, sources []string) {
	for _, source := range sources {
		isMarked[pathFrom(folder, afterKey(source))] = true
	}
}

// afterKey returns the value of "KEY=VALUE", or all of a source that has no key.
func afterKey(source string) string { return source[strings.Index(source, "=")+1:] }

func pathFrom(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// namesURL recognizes the forms for which kustomize runs git or sends a request.
func namesURL(k types.Kustomization) bool {
	paths := slices.Concat(k.Resources, k.Components, k.Crds, k.Generators, k.Transformers, k.Validators)
	paths = append(append(paths, k.Configurations...), k.OpenAPI["path"])
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Users still write it.
		paths = append(paths, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Users still write it.
		paths = append(paths, string(patch))
	}
	for _, generator := range k.ConfigMapGenerator {
		paths = slices.Concat(paths, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		paths = slices.Concat(paths, generator.FileSources, generator.EnvSources)
	}
	isURL := regexp.MustCompile(`(?i)^([\w.-]+=)?(git::)?(\w+://|[a-z][a-z0-9-]*@|github\.com[/:])`).MatchString
	return slices.ContainsFunc(paths, isURL)
}

// RealPath returns a path in the form that Result.Files has, or as it is if there is no such file.
func RealPath(path string) string {
	absolute, _ := filepath.Abs(path) // After an error it is empty, and is not resolved.
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return path
	}
	return resolved
}
