package exports

import (
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
)

// Login says how to reach a server from the operator's machine.
type Login struct {
	desired.Host
	// Address is the one that SSH connects to.
	Address string
	// KeyFile and HostKey are empty if they are not known.
	KeyFile string
	HostKey hostkey.Key
	// ProxyJump has the bastions as USER@HOST:PORT, in the order in which ssh passes them. It is empty if there is none.
	ProxyJump string
	// ProxyCommand has its tokens expanded. It is empty if there is none.
	ProxyCommand string
}

// sshOptions returns the lines of ssh_config for the bastion and the host key.
func (l Login) sshOptions() []string {
	var options []string
	if l.ProxyJump != "" {
		options = append(options, "ProxyJump "+l.ProxyJump)
	}
	if l.ProxyCommand != "" {
		options = append(options, "ProxyCommand "+strings.ReplaceAll(l.ProxyCommand, "%", "%%"))
	}
	if l.HostKey != "" {
		// The command supplies the pinned key, so it needs no file. The user's known_hosts is switched off, because it
		// may have the key of another server that had the same address.
		options = append(options,
			"HostKeyAlias "+l.Name,
			"KnownHostsCommand /usr/bin/env echo "+l.Name+" "+string(l.HostKey),
			"UserKnownHostsFile /dev/null",
			"StrictHostKeyChecking yes",
		)
	}
	return options
}

// WriteSSHConfig writes a Host block of ssh_config for each server, sorted by name.
func WriteSSHConfig(out io.Writer, logins []Login) {
	for _, login := range sortedByName(logins, func(login Login) string { return login.Name }) {
		// A bastion that is one of the cluster's servers has a block of its own, with its key.
		bastion := login.SSH.Bastion
		if login.ProxyJump != "" && bastion != nil && bastion.Server != "" {
			login.ProxyJump = bastion.Server
		}

		fmt.Fprintf(out, "Host %s\n", login.Name)
		fmt.Fprintf(out, "  HostName %s\n", strings.ReplaceAll(login.Address, "%", "%%"))
		fmt.Fprintf(out, "  User %s\n", quoteSSHConfig(login.SSH.User))
		fmt.Fprintf(out, "  Port %d\n", login.SSH.Port)
		if login.KeyFile != "" {
			fmt.Fprintf(out, "  IdentityFile %s\n", quoteSSHConfig(login.KeyFile))
		}
		for _, option := range login.sshOptions() {
			fmt.Fprintf(out, "  %s\n", option)
		}
		fmt.Fprintln(out)
	}
}

// quoteSSHConfig quotes a value for ssh_config. It doubles %, which ssh would otherwise expand as a token.
func quoteSSHConfig(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(value) + `"`
}
