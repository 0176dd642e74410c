package ssh

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// The scripts get the system's folders as arguments, so that a simulated host can redirect them. They derive all other
// paths from these.
const (
	etcDir       = "/etc/"
	sshConfigDir = "/etc/ssh"
)

// machines has the activities that set up a host's operating system. Their scripts run as root.
type machines struct {
	shell shell.Shell
	key   seal.Key
}

// generateBootKey returns the host key with which a new server boots, so that even its first login is verified.
// The key is in the server's user data, so generateHostKey replaces it as soon as the server is up.
func (m machines) generateBootKey(context.Context, protocol.None) (protocol.BootKey, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return protocol.BootKey{}, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return protocol.BootKey{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return protocol.BootKey{}, err
	}
	sealed, err := m.key.Recipient().Seal(pem.EncodeToMemory(block))
	if err != nil {
		return protocol.BootKey{}, err
	}
	return protocol.BootKey{Public: hostkey.KeyOf(signer.PublicKey()), Private: sealed}, nil
}

// generateHostKey has the host create its permanent key, and returns the public half. A retry returns the same key.
func (m machines) generateHostKey(ctx context.Context, target sshtarget.Target) (hostkey.Key, error) {
	response, err := m.shell.Run(ctx, shell.AsRoot(target), shell.Call{
		Script: script("generate_host_key.sh"),
		Args:   []string{sshConfigDir},
	})
	// sshd starts before cloud-init has installed the user's shell, or has run the command that authorizes the key.
	if sshconn.IsLoginRefused(err) {
		return "", failure.Unreachable.Errorf("%s; if cloud-init has finished, check that user_data lets this user in",
			failure.Message(err))
	}
	if err != nil {
		return "", err
	}
	if response.Status.Kind() == "booting" {
		return "", failure.NotReady.Errorf("cloud-init is still running")
	}

	// The status is "key TYPE BASE64 [COMMENT]".
	public, err := hostkey.Key(response.Status.Detail()).Parse()
	if err != nil {
		return "", failure.Permanent.Errorf("ssh-keygen on the host made no usable key")
	}
	return hostkey.KeyOf(public), nil
}

// activateHostKey makes sshd use the key from generateHostKey. The next login then checks that key.
func (m machines) activateHostKey(ctx context.Context, target sshtarget.Target) (protocol.None, error) {
	defer m.shell.Pool.Disconnect(target)
	_, err := m.shell.Run(ctx, shell.AsRoot(target), shell.Call{
		Script: script("activate_host_key.sh"),
		Args:   []string{sshConfigDir},
	})
	return protocol.None{}, err
}

// generalizeImage removes the host's identity before a snapshot. No login works afterwards.
func (m machines) generalizeImage(ctx context.Context, target sshtarget.Target) (protocol.None, error) {
	defer m.shell.Pool.Disconnect(target)
	_, err := m.shell.RunWithoutTimeout(ctx, shell.AsRoot(target), shell.Call{
		Script:      script("generalize_image.sh"),
		WithWorkDir: true,
		Args:        []string{etcDir, target.User},
	})
	return protocol.None{}, err
}

// rebootHost returns the host's boot ID, and reboots the host if that is the ID in the request. A retry after the
// reboot finds another ID, and so does not reboot it twice. It waits briefly for the private address.
func (m machines) rebootHost(ctx context.Context, request protocol.RebootRequest) (bootID string, err error) {
	defer m.shell.Pool.Disconnect(request.Target)
	response, err := m.shell.Run(ctx, shell.AsRoot(request.Target), shell.Call{
		Script: script("reboot.sh"),
		Args:   []string{request.BootID},
	})
	bootID = response.Status.Kind()
	hasRebooted := request.BootID != "" && bootID != request.BootID
	if err != nil || !hasRebooted {
		return bootID, err
	}

	_, err = awaitPrivateNetwork(ctx, m.shell, request.Target, request.RequiredIP, "")
	return bootID, err
}
