package bundle

import (
	"context"
	"encoding/json"
	"os"
	"reflect"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

const maxParallelUploads = 8

// SealOptions says for whom secrets are sealed, and holds the Hetzner settings, which do not come from the spec.
type SealOptions struct {
	Recipient seal.Recipient
	Token     string
	Endpoint  string
	Timeout   text.Duration
}

// Credentials returns the bundle's keys and secrets, sealed.
func (b *Bundle) Credentials(options SealOptions) (protocol.Credentials, error) {
	credentials := protocol.Credentials{
		Keys:    map[string]sshtarget.LoginKey{},
		Secrets: map[string]seal.Sealed{},
		// The endpoint is set even without a token, because a service may have a token of its own.
		Hetzner: hetzneraccess.Access{Endpoint: options.Endpoint, Timeout: options.Timeout},
	}

	var err error
	if options.Token != "" {
		credentials.Hetzner.Token, err = options.Recipient.Seal([]byte(options.Token))
		if err != nil {
			return protocol.Credentials{}, err
		}
	}
	for name, key := range b.keys {
		credentials.Keys[name], err = key.sealFor(options.Recipient)
		if err != nil {
			return protocol.Credentials{}, err
		}
	}
	for name, value := range b.SecretValues {
		credentials.Secrets[name], err = options.Recipient.Seal([]byte(value))
		if err != nil {
			return protocol.Credentials{}, err
		}
	}
	credentials.SSHConfigs, err = b.sealSSHConfigs(options.Recipient)
	return credentials, err
}

// sealSSHConfigs seals each ProxyCommand only once, so that logins which are alike can share a connection.
func (b *Bundle) sealSSHConfigs(recipient seal.Recipient) (map[string]sshtarget.Config, error) {
	configs := map[string]sshtarget.Config{}
	commands := map[string]seal.Sealed{"": ""}
	for id, login := range b.logins {
		if _, ok := commands[login.proxyCommand]; !ok {
			sealed, err := recipient.Seal([]byte(login.proxyCommand))
			if err != nil {
				return nil, err
			}
			commands[login.proxyCommand] = sealed
		}

		config := login.keys
		config.ProxyCommand = commands[login.proxyCommand]
		if login.proxyCommand != "" {
			config.ProxyFolder, _ = os.Getwd() // Without one, the command runs in the worker's folder.
		}
		if !reflect.ValueOf(config).IsZero() {
			configs[id] = config
		}
	}
	return configs, nil
}

// LocalCredentials is Credentials for a command that logs in by itself. Only the keyring can open them.
func (b *Bundle) LocalCredentials(operator Operator) (sshconn.Keyring, protocol.Credentials, error) {
	key, err := seal.NewKey()
	if err != nil {
		return sshconn.Keyring{}, protocol.Credentials{}, err
	}
	keyring := operator.Keyring()
	keyring.Key = key
	credentials, err := b.Credentials(SealOptions{Recipient: key.Recipient()})
	return keyring, credentials, err
}

// Store stores the desired state, the task archives and the sealed credentials of a finalized bundle, and returns the
// digest of the credentials. stored is the digest of a desired state that is in Temporal already, or is empty.
func (b *Bundle) Store(
	ctx context.Context, blobs *blob.Store, options SealOptions, stored digest.Digest,
) (digest.Digest, error) {
	credentials, err := b.Credentials(options)
	if err != nil {
		return "", err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelUploads)
	if b.Digest != stored {
		for _, content := range append(b.Archives.All(), b.encodedState) {
			group.Go(func() error {
				_, err := blobs.Put(groupCtx, b.Cluster, content)
				return err
			})
		}
	}
	group.Go(func() error {
		manifestsDigest, err := b.storeManifests(groupCtx, blobs, options.Recipient)
		credentials.Manifests = manifestsDigest
		return err
	})
	if err := group.Wait(); err != nil {
		return "", err
	}
	return storeCredentials(ctx, blobs, b.Cluster, credentials)
}

// StoreToken stores a copy of the credentials that has the Hetzner token and endpoint of options, and returns its
// digest.
func StoreToken(
	ctx context.Context, blobs *blob.Store, cluster string, credentials protocol.Credentials, options SealOptions,
) (digest.Digest, error) {
	token, err := options.Recipient.Seal([]byte(options.Token))
	if err != nil {
		return "", err
	}
	credentials.Hetzner.Token = token
	credentials.Hetzner.Endpoint = options.Endpoint
	return storeCredentials(ctx, blobs, cluster, credentials)
}

func storeCredentials(
	ctx context.Context, blobs *blob.Store, cluster string, credentials protocol.Credentials,
) (digest.Digest, error) {
	encoded, err := json.Marshal(credentials)
	if err != nil {
		return "", err
	}
	return blobs.Put(ctx, cluster, encoded)
}
