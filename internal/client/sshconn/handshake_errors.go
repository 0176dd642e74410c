package sshconn

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const refusalPrefix = "authentication failed for "

// IsLoginRefused reports whether the host itself has refused the login, and not a bastion in front of it.
func IsLoginRefused(err error) bool {
	// The message of a bastion's error starts with "bastion".
	return err != nil && strings.HasPrefix(failure.Message(err), refusalPrefix)
}

func classifyHandshakeError(ctx context.Context, hop sshtarget.Hop, offer *offer, err error) error {
	address := addressOf(hop)
	mismatch, isMismatch := errors.AsType[*hostkey.MismatchError](err)
	_, isNegotiation := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	// The library has no type for a host that hangs up after too many tries.
	hasTooManyTries := strings.Contains(strings.ToLower(err.Error()), "too many authentication")

	switch {
	case isMismatch:
		return failure.WrongHostKey.Errorf("%s: %v", address, mismatch)
	case isNegotiation:
		return failure.Permanent.Errorf("%s: %v; upgrade the host's SSH server", address, err)
	case errors.Is(err, errRefused):
		return failure.Permanent.Errorf(refusalPrefix+"%s@%s; %s", hop.User, address, offer.explainRefusal())
	case hasTooManyTries:
		return failure.Permanent.Errorf(refusalPrefix+"%s@%s, which allows fewer tries than there are keys; "+
			"name the right one in ssh.key, or with IdentityFile and IdentitiesOnly%s",
			hop.User, address, offer.explanations())
	case ctx.Err() != nil:
		return failure.Unreachable.Errorf("%s: no SSH handshake within %s", address, handshakeTimeout)
	default:
		return failure.Unreachable.Errorf("%s: %v", address, err)
	}
}
