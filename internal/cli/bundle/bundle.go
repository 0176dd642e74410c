// Package bundle completes a spec with what only the operator's machine has, which is SSH keys, the SSH configuration
// and secrets. It then stores all that in Temporal, so that any worker can carry out the run.
//
// A command calls Gather, then Bundle.Finalize, then the Read methods for the further secrets that it needs, and last
// Bundle.Store.
package bundle

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

// Bundle is a spec whose desired state has been completed.
type Bundle struct {
	*spec.Spec
	// Digest identifies the desired state. Finalize sets it. It changes when the spec, a script or an SSH key does.
	Digest digest.Digest
	// SecretValues holds the secrets that have been read, under the names by which the desired state refers to them.
	SecretValues map[string]string

	secrets secrets.Reader
	// keys holds the login keys, under the names by which the desired state refers to them.
	keys map[string]loginKey
	// logins has the same keys as Credentials.SSHConfigs.
	logins map[string]loginConfig
	// encodedState is the JSON of the desired state.
	encodedState []byte
	// packedManifests holds the manifests and releases with their secrets. It is nil until ReadManifests has found some.
	packedManifests []byte
}

// Operator is how the command can get at a key that has a passphrase.
type Operator struct {
	AgentSocket string
	// AskPassphrase prompts for the passphrase of the key at path. It is nil if there is no terminal.
	AskPassphrase func(path string) (string, error)
}

// Gather reads the SSH keys and the SSH configuration, and fills in the logins of s. Its error is a *document.Problems.
func Gather(ctx context.Context, s *spec.Spec, operator Operator) (*Bundle, error) {
	b := &Bundle{Spec: s}
	problems := &document.Problems{}
	keys := newKeyLoader(operator, &b.secrets, problems)

	logins := newLoginResolver(keys, problems)
	logins.completeCluster(ctx, s)
	b.keys = keys.byName
	b.logins = logins.byLoginID
	if problems.Err() == nil {
		b.askForNeededPassphrases(ctx, keys)
	}

	// The spec has withheld the secret files that it names itself. These are the ones that it names indirectly.
	secretFiles := slices.Concat(keys.privateKeyPaths(), kubeconfigSecretFiles(s.Kubernetes.Kubeconfig))
	if err := s.WithholdSecretFiles(secretFiles); err != nil {
		problems.Add(document.Position{}, "%v", err)
	}
	return b, problems.Err()
}

// ResolveSSHSettings fills in the users, ports and bastions of s as Gather does, but tolerates missing files. It
// returns the ProxyCommand of each server, or "", in the order of the servers.
func ResolveSSHSettings(ctx context.Context, s *spec.Spec) (proxyCommands []string) {
	b, _ := Gather(ctx, s, Operator{})
	for _, server := range s.Desired.Servers {
		proxyCommands = append(proxyCommands, b.logins[protocol.ServerLoginID(server.Name)].proxyCommand)
	}
	return proxyCommands
}

// Keyring returns what the operator's machine has for logging in. It lacks the key that opens the credentials.
func (o Operator) Keyring() sshconn.Keyring {
	home, _ := os.UserHomeDir() // Without a home folder, there are no default keys.
	return sshconn.Keyring{AgentSocket: o.AgentSocket, Home: home, AllowsProxyCommand: true}
}

// Finalize reads the secrets of the tasks that will run on the selected servers, and computes the Digest. The desired
// state must not change afterwards.
func (b *Bundle) Finalize(selected dag.Set) error {
	var problems document.Problems
	b.SecretValues = ReadSecrets(b.Spec, selected, &b.secrets, &problems)
	if err := problems.Err(); err != nil {
		return err
	}

	encoded, err := json.Marshal(b.Desired)
	if err != nil {
		return err
	}
	b.encodedState = encoded
	b.Digest = digest.Of(encoded)
	return nil
}
