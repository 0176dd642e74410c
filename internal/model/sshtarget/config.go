package sshtarget

import "github.com/slipway/slipway/internal/base/seal"

// None stands for no agent in Config.Agent, and for no file in Config.IdentityFiles.
const None = "none"

// Config is what the operator's SSH configuration says about a login. Its zero value stands for OpenSSH's defaults.
//
// It names files and does not hold them, so that the operator's personal keys stay on the operator's machine. A worker
// reads those that it finds on its own disk.
type Config struct {
	// IdentityFiles is empty for the default keys in the worker's home folder.
	IdentityFiles    []string `json:"identity_files,omitempty"`
	CertificateFiles []string `json:"certificate_files,omitempty"`
	// CopiedFile is the one of IdentityFiles of which the LoginKey is a copy.
	CopiedFile string `json:"copied_file,omitempty"`
	// CopyIsPublic is true if that file cannot sign. A private half in the LoginKey is then from another host's file.
	CopyIsPublic   bool `json:"copy_is_public,omitempty"`
	IdentitiesOnly bool `json:"identities_only,omitempty"`
	// Agent is the socket that IdentityAgent names. It is empty for the worker's own agent.
	Agent string `json:"agent,omitempty"`
	// IsFallback offers these keys only after the key that the spec names or, without one, after the worker's agent.
	IsFallback bool `json:"is_fallback,omitempty"`

	// ExcludedAlgorithms are those that PubkeyAcceptedAlgorithms leaves out, and MinRSABits is RequiredRSASize.
	ExcludedAlgorithms []string `json:"excluded_algorithms,omitempty"`
	MinRSABits         int      `json:"min_rsa_bits,omitempty"`
	// LegacyAlgorithms are the outdated key exchanges, ciphers and host key algorithms that have been switched on.
	LegacyAlgorithms []string `json:"legacy_algorithms,omitempty"`

	// ProxyCommand has its tokens expanded. It is sealed, because such a command may hold a proxy's password.
	ProxyCommand seal.Sealed `json:"proxy_command,omitempty"`
	// ProxyFolder is the operator's working folder, from which ssh would resolve the command's relative paths.
	ProxyFolder string `json:"proxy_folder,omitempty"`
}
