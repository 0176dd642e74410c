// Package source reads a spec, and locates the files and secrets that it refers to on the operator's machine.
//
// Start with Read, which returns the decoded spec as an Input. Its Resolver turns the paths and references that are
// written there into a File or a Secret. The secrets and SSH keys themselves are read later, by packages secrets and
// bundle, and only by commands that need them.
package source

import (
	"path/filepath"

	"github.com/slipway/slipway/internal/base/document"
)

// File is a file on the operator's machine. It is zero if the spec names none.
type File struct {
	Path string
	// Content is set instead of Path where the spec may hold the content itself, as for an authorized key.
	Content string
	// At is where the spec names the file.
	At document.Position
}

// AbsolutePath returns the path for use by a worker, which has another working directory than the command.
func (f File) AbsolutePath() string {
	absolute, _ := filepath.Abs(f.Path) // This fails only if the working directory is gone.
	return absolute
}

// SecretKind says what a secret is read from.
type SecretKind string

// The kinds of secret. They start the names under which secrets are stored.
const (
	FromEnv  SecretKind = "env"
	FromFile SecretKind = "file"
	FromSops SecretKind = "sops"
)

// Secret says where a secret is read from. It is zero if the spec names none.
type Secret struct {
	Kind SecretKind
	// Name is the name of the environment variable or the path of the file.
	Name string
	// Key is a dot-separated path within a sops file. It is empty for the whole file.
	Key string
	// Format is the format of a sops file, if the spec gives it.
	Format string
	// At is where the spec names the secret.
	At document.Position
}

// IsSet reports whether the spec names a secret.
func (s Secret) IsSet() bool { return s.Kind != "" }

// SSHAccess holds the files that a server's SSH settings refer to.
type SSHAccess struct {
	Host           Login
	Bastion        Login
	KnownHosts     File
	Config         File
	AuthorizedKeys []File
	// BastionIsSet is true if the spec names a bastion, or says that there is none. If it is false, a ProxyJump in the
	// SSH configuration applies.
	BastionIsSet bool
	// At is where the spec defines the server.
	At document.Position
}

// Login is a private SSH key and what belongs to it.
type Login struct {
	Key         File
	Certificate File
	Passphrase  Secret
}
