package source

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/schema"
)

// Resolver resolves the paths and secret references of one spec, and remembers what it has resolved.
type Resolver struct {
	dir     string
	rebased map[*document.Node]string
	secrets map[string]Secret
}

// NewResolver returns a resolver for a spec whose first file is in dir.
func NewResolver(dir string) *Resolver {
	return &Resolver{
		dir:     dir,
		rebased: map[*document.Node]string{},
		secrets: map[string]Secret{},
	}
}

// Dir returns the folder of the spec's first file.
func (r *Resolver) Dir() string { return r.dir }

// File resolves a path. A relative path starts at the file in which it is written, and ~/ at the home folder.
func (r *Resolver) File(written document.Value[schema.LocalPath]) File {
	if !written.Valid {
		return File{}
	}
	path := string(written.V)

	rest, inHome := strings.CutPrefix(path, "~/")
	if inHome {
		// Without a home folder the path stays as it is, and the error comes when it is read.
		home, _ := os.UserHomeDir()
		return File{Path: filepath.Join(cmp.Or(home, "~"), rest), At: written.At()}
	}

	if !filepath.IsAbs(path) {
		dir := filepath.Dir(written.At().File)
		path = filepath.Join(dir, path)
		if dir != r.dir {
			r.rebased[written.Node] = r.Relative(path)
		}
	}
	return File{Path: path, At: written.At()}
}

// Relative returns a path relative to Dir, which does not depend on where the command is run.
func (r *Resolver) Relative(path string) string {
	// If one of these fails, relative is empty and the path is used as it is.
	absoluteDir, _ := filepath.Abs(r.dir)
	absolutePath, _ := filepath.Abs(path)
	relative, _ := filepath.Rel(absoluteDir, absolutePath)
	return cmp.Or(relative, path)
}

// RebasedPaths returns the resolved paths that were written in another folder than Dir, each relative to Dir.
// An exported spec needs them, because it is one file.
func (r *Resolver) RebasedPaths() map[*document.Node]string { return r.rebased }

// Secret resolves a reference to a secret.
func (r *Resolver) Secret(ref schema.SecretRef) Secret {
	switch {
	case ref.Env.Valid:
		return Secret{Kind: FromEnv, Name: ref.Env.V, At: ref.Env.At()}
	case ref.File.Valid:
		return Secret{Kind: FromFile, Name: r.File(ref.File).Path, At: ref.File.At()}
	case ref.Sops.Valid:
		path := r.File(ref.Sops).Path
		return Secret{Kind: FromSops, Name: path, Key: ref.Key.V, Format: string(ref.Format.V), At: ref.Sops.At()}
	}
	return Secret{}
}

// RegisterSecret adds a secret to Secrets, and returns the name by which the desired state refers to it, such as
// "env:PASSWORD" or "sops:secrets.yaml#db.password". It returns "" for a reference that is absent or invalid.
func (r *Resolver) RegisterSecret(ref schema.SecretRef) string {
	secret := r.Secret(ref)
	if !secret.IsSet() {
		return ""
	}

	location := secret.Name
	if secret.Kind != FromEnv && !filepath.IsAbs(location) {
		location = r.Relative(location)
	}
	name := strings.TrimSuffix(string(secret.Kind)+":"+location+"#"+secret.Key, "#")
	if secret.Format != "" {
		name += " as " + secret.Format
	}

	// A secret that cannot be read is reported at its first use.
	if _, registered := r.secrets[name]; !registered {
		r.secrets[name] = secret
	}
	return name
}

// Secrets returns the registered secrets by name.
func (r *Resolver) Secrets() map[string]Secret { return r.secrets }
