// Package bundle gathers what a spec refers to on the operator's machine, and stores it so that any worker can run it.
package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
	"github.com/slipway/slipway/internal/spec"
)

// Bundle is a spec with its plan completed.
type Bundle struct {
	*spec.Spec
	// Digest names the plan. It changes when the spec, a script or a key does.
	Digest  digest.Digest
	encoded []byte
	keys    map[string]loginKey
}

type loginKey struct {
	public hostkey.Key
	// private is nil for a key that must come from the agent.
	private []byte
}

// Gather reads the login keys and known_hosts files. Its error is a *document.Problems.
func Gather(s *spec.Spec) (*Bundle, error) {
	b := &Bundle{Spec: s, keys: map[string]loginKey{}}
	var problems document.Problems
	names, known := map[string]string{"": ""}, map[string]hostkey.KnownHosts{}
	for i, login := range s.Logins {
		server := &s.Plan.Servers[i]
		if _, read := names[login.Key.Path]; !read {
			key := readKey(login.Key, &problems)
			names[login.Key.Path], b.keys[key.public.Fingerprint()] = key.public.Fingerprint(), key
		}
		if server.SSH.Key = names[login.Key.Path]; server.Hetzner != nil || !server.SSH.Trust.FirstContact() {
			continue
		}
		if _, read := known[login.KnownHosts.Path]; !read {
			known[login.KnownHosts.Path] = readKnownHosts(login.KnownHosts, &problems)
		}
		server.SSH.Trust = known[login.KnownHosts.Path].Lookup(server.Address, server.SSH.Port)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	var err error
	b.encoded, err = json.Marshal(s.Plan)
	b.Digest = digest.Of(b.encoded)
	return b, err
}

func readKey(file spec.File, problems *document.Problems) (key loginKey) {
	content, err := os.ReadFile(file.Path)
	if err != nil {
		problems.Add(file.At, "cannot read the SSH key: %v; make one with ssh-keygen, or remove ssh.key to use the agent", err)
		return key
	}
	content = bytes.ReplaceAll(document.ToUTF8(content), []byte("\r\n"), []byte("\n"))
	signer, err := ssh.ParsePrivateKey(content)
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		return loginKey{public: hostkey.KeyOf(signer.PublicKey()), private: content}
	case isLocked && locked.PublicKey != nil:
		return loginKey{public: hostkey.KeyOf(locked.PublicKey)}
	case isLocked:
		problems.Add(file.At, "%s has a passphrase; add it to the agent with ssh-add, and name its .pub file here", file.Path)
	case key.public.UnmarshalText(content) != nil || key.public == "":
		problems.Add(file.At, "%s is not an SSH key (%v); name a private key in OpenSSH or PEM format", file.Path, err)
	}
	return key
}

func readKnownHosts(file spec.File, problems *document.Problems) (known hostkey.KnownHosts) {
	paths := []string{file.Path}
	if file.Path == "" {
		home, _ := os.UserHomeDir()
		paths = []string{filepath.Join(home, ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"}
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		switch {
		case err != nil && file.Path != "":
			problems.Add(file.At, "cannot read known_hosts: %v", err)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			problems.Add(document.Position{File: path}, "cannot be read (%v); mend that, or name another file in ssh.known_hosts", err)
		}
		known = append(known, hostkey.ParseKnownHosts(document.ToUTF8(content))...)
	}
	return known
}

// Secrets are the operator's, and whom to seal them for.
type Secrets struct {
	Recipient seal.Recipient
	Token     string
	Endpoint  string
}

// Store puts the plan, the task files and the sealed credentials into Temporal, and returns the credentials' digest.
func (b *Bundle) Store(ctx context.Context, blobs *blob.Store, secrets Secrets) (digest.Digest, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	put := func(value []byte) {
		group.Go(func() error {
			_, err := blobs.Put(groupCtx, b.Cluster, value)
			return err
		})
	}
	put(b.encoded)
	for _, archive := range b.Archives {
		put(archive)
	}
	credentials, err := storeCredentials(ctx, blobs, b.Cluster, secrets, b.keys)
	return credentials, errors.Join(err, group.Wait())
}

// StoreToken stores credentials that hold only the cloud token.
func StoreToken(ctx context.Context, blobs *blob.Store, cluster string, secrets Secrets) (digest.Digest, error) {
	return storeCredentials(ctx, blobs, cluster, secrets, nil)
}

func storeCredentials(ctx context.Context, blobs *blob.Store, cluster string, secrets Secrets, keys map[string]loginKey) (_ digest.Digest, err error) {
	credentials := protocol.Credentials{Keys: map[string]protocol.LoginKey{}}
	if secrets.Token != "" {
		credentials.Cloud.Endpoint = secrets.Endpoint
		if credentials.Cloud.Token, err = secrets.Recipient.Seal([]byte(secrets.Token)); err != nil {
			return "", err
		}
	}
	for name, key := range keys {
		sealed := protocol.LoginKey{Public: key.public}
		if key.private != nil {
			if sealed.Private, err = secrets.Recipient.Seal(key.private); err != nil {
				return "", err
			}
		}
		credentials.Keys[name] = sealed
	}
	encoded, err := json.Marshal(credentials)
	if err != nil {
		return "", err
	}
	return blobs.Put(ctx, cluster, encoded)
}
