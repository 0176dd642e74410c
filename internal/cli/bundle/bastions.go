package bundle

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway/slipway/internal/client/sshconfig"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec/source"
)

// maxJumps ends a chain of jumps that never repeats a name, as one with a token such as %h can be.
const maxJumps = 64

// completeNamedBastion completes a bastion whose address is in the spec.
func (r *loginResolver) completeNamedBastion(ctx context.Context, bastion *desired.Bastion, access source.SSHAccess) {
	r.completeBastion(ctx, bastion, access, []sshconfig.Destination{destinationOf(bastion.Address, bastion.Login)})
}

// jumpHost returns the bastion that a host's ProxyJump leads through last, or nil. behind has the bastions that are
// reached through the result.
func (r *loginResolver) jumpHost(
	ctx context.Context, access source.SSHAccess, config hostConfig, behind []sshconfig.Destination,
) *desired.Bastion {
	jump, err := config.Jump()
	r.reportConfigError(access, err)
	if jump == nil {
		return nil
	}
	if slices.Contains(behind, *jump) || len(behind) == maxJumps {
		r.problems.Add(configPosition(access),
			"the ProxyJump through %s leads in a circle; give the outermost host ProxyJump none", jump.Host)
		return nil
	}

	// The key in ssh.bastion is only for the bastion that is named beside it.
	access.Bastion = source.Login{}
	bastion := &desired.Bastion{Address: jump.Host}
	r.completeBastion(ctx, bastion, access, append(behind, *jump))
	return bastion
}

// completeBastion completes the bastion at the end of chain, and those in front of it.
func (r *loginResolver) completeBastion(
	ctx context.Context, bastion *desired.Bastion, access source.SSHAccess, chain []sshconfig.Destination,
) {
	alias := bastion.Address
	config := r.configs.readShared(ctx, chain[len(chain)-1], access)
	bastion.Address = cmp.Or(config.HostName, alias)

	// A bastion without a key of its own is offered that of the host behind it, and then those that ssh would offer.
	configured, _ := config.Keys() // completeLogin reports the error, if it matters.
	borrowsKey := access.Bastion.Key.Path == "" && firstExisting(configured.IdentityFiles) == ""
	files := access.Bastion
	if borrowsKey {
		files = access.Host
	}
	completed := loginConfig{keys: r.completeLogin(ctx, &bastion.Login, files, access, config)}
	if borrowsKey && files.Key.Path != "" {
		completed.keys = configured
		completed.keys.IsFallback = true
	}
	r.trust.complete(&bastion.Login, []hostAddress{{address: bastion.Address, config: config.HostKeys}}, access)

	completed.proxyCommand = r.proxyCommand(bastion.Address, access, config)
	if completed.proxyCommand != "" {
		bastion.ProxyAlias = alias
	}
	bastion.Via = r.jumpHost(ctx, access, config, chain)
	r.byLoginID[protocol.BastionLoginID(bastion)] = completed
}
