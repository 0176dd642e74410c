// Package bundle gathers what a spec refers to on the operator's machine, and stores it so that any worker can run it.
package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/client/sshconfig"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/blob"
)

// Bundle is a spec with its plan completed.
type Bundle struct {
	*spec.Spec
	// Digest names the plan, once the bundle is closed. It changes when the spec, a script or a key does.
	Digest digest.Digest
	// SecretValues holds the secrets that have been read, by the plan's names for them.
	SecretValues map[string]string
	encoded      []byte
	keys         map[string]loginKey
	reader       secrets.Reader
	// delivery is the packed manifests and releases.
	delivery []byte
}

// Operator is what can be had from the person at the keyboard.
type Operator struct {
	AgentSocket string
	// AskPassphrase asks for a key's. It is nil where there is no terminal.
	AskPassphrase func(path string) (string, error)
}

// Gather reads SSH keys and configuration. Its error is a *document.Problems.
func Gather(ctx context.Context, s *spec.Spec, operator Operator) (*Bundle, error) {
	b := &Bundle{Spec: s, keys: map[string]loginKey{}}
	g := &gatherer{Bundle: b, operator: operator, keyNames: map[[2]string]string{}, knownHosts: map[string]hostkey.KnownHosts{}, keyFiles: map[string][]string{}}
	g.revoked, g.systemConfig = map[string]hostkey.Trust{}, sshconfig.SystemFile()
	configs := g.readConfigs(ctx)
	for i, access := range s.SSHAccess {
		g.completeHost(ctx, &s.Desired.Servers[i].Host, access, configs[i])
	}
	names := s.Desired.ServerNames()
	for _, server := range s.Desired.Servers {
		bastion := server.SSH.Bastion
		if bastion != nil && bastion.Server != "" {
			bastion.Login = s.Desired.Servers[slices.Index(names, bastion.Server)].SSH.Login
		}
	}
	g.completeTemplates(ctx)
	g.completeKubernetes(ctx)
	g.withholdSecrets()
	return b, g.problems.Err()
}

// Finalize reads the secrets of the tasks that will run on the selected servers, and fixes the plan.
// Any other secret that is at hand is read too, only so that it is masked.
func (b *Bundle) Finalize(selected dag.Set) error {
	var problems document.Problems
	b.SecretValues = ReadSecrets(b.Spec, selected, &b.reader, &problems)
	if err := problems.Err(); err != nil {
		return err
	}
	var err error
	b.encoded, err = json.Marshal(b.Desired)
	b.Digest = digest.Of(b.encoded)
	return err
}

// ReadSecrets is the part of Close that needs no keys.
func ReadSecrets(s *spec.Spec, selected dag.Set, reader *secrets.Reader, problems *document.Problems) map[string]string {
	needed, values := map[string]bool{}, map[string]string{}
	servers := dag.Pick(selected, s.Desired.Servers)
	// A machine may enroll at any time, and its tasks then run with these secrets.
	if s.Desired.Enrollment != nil && len(servers) == len(s.Desired.Servers) {
		for _, template := range s.Desired.Enrollment.Templates {
			servers = append(servers, template.Server)
		}
	}
	for _, server := range servers {
		for _, index := range server.Tasks {
			for _, param := range s.Desired.Tasks[index].Params {
				needed[param.Secret] = needed[param.Secret] || s.Desired.Tasks[index].Operation != ""
			}
		}
	}
	for _, sink := range s.Desired.EventSinks {
		needed[sink.Secret] = true
	}
	for name, secret := range s.Secrets {
		if !needed[name] && secret.Kind == "sops" {
			continue
		}
		value, err := reader.Read(secret)
		if err == nil {
			values[name] = value
		} else if needed[name] {
			problems.Add(secret.At, "%v", err)
		}
	}
	return values
}

// SealOptions says whom to seal for, and has the one secret that is not in the spec.
type SealOptions struct {
	Recipient seal.Recipient
	Token     string
	Endpoint  string
	Timeout   text.Duration
}

// Credentials seals the bundle's keys and secrets.
func (b *Bundle) Credentials(sealing SealOptions) (_ protocol.Credentials, err error) {
	sealed := func(value []byte) seal.Sealed {
		result, sealErr := sealing.Recipient.Seal(value)
		err = errors.Join(err, sealErr)
		return result
	}
	credentials := protocol.Credentials{Keys: map[string]protocol.LoginKey{}, Secrets: map[string]seal.Sealed{}}
	// A service's own token goes to the same endpoint.
	credentials.Cloud = (protocol.HetznerAccess{Endpoint: sealing.Endpoint, Timeout: sealing.Timeout})
	if sealing.Token != "" {
		credentials.Cloud.Token = sealed([]byte(sealing.Token))
	}
	for name, key := range b.keys {
		if key.private != nil {
			key.Private = sealed(key.private)
		}
		credentials.Keys[name] = key.LoginKey
	}
	for name, value := range b.SecretValues {
		credentials.Secrets[name] = sealed([]byte(value))
	}
	return credentials, err
}

// Store puts the plan, the task files and the sealed credentials into Temporal, and returns the credentials' digest.
// The plan that is kept there already, if any, is not stored again.
func (b *Bundle) Store(ctx context.Context, blobs *blob.Store, sealing SealOptions, kept digest.Digest) (digest.Digest, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, value := range append(slices.Collect(maps.Values(b.Archives)), b.encoded) {
		if b.Digest == kept {
			break
		}
		group.Go(func() error {
			_, err := blobs.Put(groupCtx, b.Cluster, value)
			return err
		})
	}
	credentials, err := b.Credentials(sealing)
	if err == nil {
		credentials.Manifests, err = b.storeDelivery(ctx, blobs, sealing.Recipient)
	}
	if err := errors.Join(err, group.Wait()); err != nil {
		return "", err
	}
	return storeCredentials(ctx, blobs, b.Cluster, credentials)
}

// StoreToken stores credentials again, with another cloud token.
func StoreToken(ctx context.Context, blobs *blob.Store, cluster string, credentials protocol.Credentials, sealing SealOptions) (_ digest.Digest, err error) {
	credentials.Cloud.Endpoint = sealing.Endpoint
	credentials.Cloud.Token, err = sealing.Recipient.Seal([]byte(sealing.Token))
	if err != nil {
		return "", err
	}
	return storeCredentials(ctx, blobs, cluster, credentials)
}

func storeCredentials(ctx context.Context, blobs *blob.Store, cluster string, credentials protocol.Credentials) (digest.Digest, error) {
	encoded, err := json.Marshal(credentials)
	if err != nil {
		return "", err
	}
	return blobs.Put(ctx, cluster, encoded)
}

// ResolveSSHSettings fills in the plan's users, ports and bastions as Gather does, but does not mind files that are missing.
func ResolveSSHSettings(ctx context.Context, s *spec.Spec) { _, _ = Gather(ctx, s, Operator{}) }
