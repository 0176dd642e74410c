package ssh

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
)

// RootShell lets the activities on control planes run this package's scripts as root, and make connections from a host.
type RootShell struct{ shell shell }

// NewRootShell returns one with its own connections.
func NewRootShell(options Options) RootShell {
	return RootShell{shell{pool: sshconn.NewPool(sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})}}
}

// Run returns the first word of a script's answer, and what follows that line.
func (s RootShell) Run(ctx context.Context, target protocol.Target, stdin io.Reader, script string, args ...string) (answer string, rest []byte, err error) {
	target.Sudo = true
	r, err := s.shell.await(ctx, target, invocation{script: script, args: args, stdin: stdin})
	if err != nil {
		return "", nil, err
	}
	return r.words[0], r.rest, nil
}

// Pool returns the connections.
func (s RootShell) Pool() *sshconn.Pool { return s.shell.pool }

func (a *activities) rebootHost(ctx context.Context, reboot protocol.RebootRequest) (string, error) {
	defer a.shell.pool.Disconnect(reboot.Target)
	reboot.Target.Sudo = true
	r, err := a.shell.ask(ctx, reboot.Target, invocation{script: "reboot.sh", args: []string{reboot.BootID}})
	if err != nil {
		return "", err
	}
	return r.words[0], nil
}

// enrol adds what Slipway tells the node task. It replaces parameters of the same names.
func (a *activities) enrol(enrolment *protocol.JoinConfig, r *resolved) error {
	if enrolment == nil {
		return nil
	}
	set := func(name, value string) {
		r.filled = append(slices.DeleteFunc(r.filled, func(p desired.Param) bool { return strings.EqualFold(p.Name, name) }), desired.Param{Name: name, Value: value})
	}
	set("action", string(enrolment.Action))
	set("node_name", enrolment.Name)
	set("provider_id", enrolment.ProviderID)
	set("api_endpoint", enrolment.Endpoint)
	set("ca_hash", enrolment.CAHash)
	for name, sealed := range map[string]seal.Sealed{"join_token": enrolment.Token, "certificate_key": enrolment.CertificateKey} {
		set(name, "")
		if sealed == "" {
			continue
		}
		value, err := a.open(sealed)
		if err != nil {
			return err
		}
		set(name, value)
		r.secrets = append(r.secrets, value)
	}
	return nil
}
