package exports

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// Login is how to reach a server from the operator's machine.
type Login struct {
	desired.Host
	// Address is the one that SSH connects to. KeyFile and HostKey are empty where they are not known.
	Address, KeyFile string
	HostKey          hostkey.Key
	// ProxyJump is the bastion, as USER@HOST:PORT.
	ProxyJump string
}

// configWord quotes a value for ssh_config, which would also expand %x.
func configWord(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(value) + `"`
}

// options are the settings beside the address, user, port and key.
func (l Login) options() (options []string) {
	if l.ProxyJump != "" {
		options = append(options, "ProxyJump "+l.ProxyJump)
	}
	if l.HostKey != "" {
		// No file is needed for the pinned key, and none that has a recycled address in it gets a say.
		options = append(options, "HostKeyAlias "+l.Name, "KnownHostsCommand /usr/bin/env echo "+l.Name+" "+string(l.HostKey),
			"UserKnownHostsFile /dev/null", "StrictHostKeyChecking yes")
	}
	return options
}

// WriteSSHConfig writes a Host block for each server.
func WriteSSHConfig(out io.Writer, logins []Login) {
	for _, l := range byName(logins, func(l Login) string { return l.Name }) {
		fmt.Fprintf(out, "Host %s\n  HostName %s\n  User %s\n  Port %d\n", l.Name, strings.ReplaceAll(l.Address, "%", "%%"), configWord(l.SSH.User), l.SSH.Port)
		if l.KeyFile != "" {
			fmt.Fprintf(out, "  IdentityFile %s\n", configWord(l.KeyFile))
		}
		for _, option := range l.options() {
			bastion := l.SSH.Bastion
			if bastion != nil && bastion.Server != "" && strings.HasPrefix(option, "ProxyJump") {
				option = "ProxyJump " + bastion.Server
			}
			fmt.Fprintf(out, "  %s\n", option)
		}
		fmt.Fprintln(out)
	}
}

// AnsibleInventory is one for Ansible's yaml plugin, which reads JSON too.
type AnsibleInventory struct {
	All struct {
		Hosts    map[string]AnsibleHostVars `json:"hosts"`
		Children map[string]AnsibleGroup    `json:"children"`
	} `json:"all"`
}

// AnsibleGroup is the hosts that share a role, a pool, a class or a label.
type AnsibleGroup struct {
	Hosts map[string]struct{} `json:"hosts"`
}

// AnsibleHostVars are one host's.
type AnsibleHostVars struct {
	Host     string             `json:"ansible_host"`
	User     string             `json:"ansible_user"`
	Port     int                `json:"ansible_port"`
	KeyFile  literal            `json:"ansible_ssh_private_key_file,omitempty"`
	Options  string             `json:"ansible_ssh_common_args,omitempty"`
	Become   bool               `json:"ansible_become,omitempty"`
	Role     string             `json:"slipway_role"`
	Labels   map[string]string  `json:"slipway_labels"`
	Metadata map[string]literal `json:"slipway_metadata"`
}

// literal is text that Ansible must not take for a template.
type literal string

func (l literal) MarshalJSON() ([]byte, error) {
	if !strings.Contains(string(l), "{") {
		return json.Marshal(string(l))
	}
	return json.Marshal(map[string]string{"__ansible_unsafe": string(l)})
}

// AnsibleInventoryOf groups the servers as role_X, pool_X, class_X and label_KEY_VALUE.
func AnsibleInventoryOf(logins []Login) (inventory AnsibleInventory) {
	inventory.All.Hosts, inventory.All.Children = map[string]AnsibleHostVars{}, map[string]AnsibleGroup{}
	unfit := regexp.MustCompile(`[^A-Za-z0-9_]`)
	for _, l := range logins {
		join := func(kind, name string) {
			if name == "" {
				return
			}
			name = kind + "_" + unfit.ReplaceAllString(name, "_")
			if _, known := inventory.All.Children[name]; !known {
				inventory.All.Children[name] = AnsibleGroup{Hosts: map[string]struct{}{}}
			}
			inventory.All.Children[name].Hosts[l.Name] = struct{}{}
		}
		join("pool", l.Pool)
		join("class", l.FleetNode.Class)
		for _, role := range append([]string{l.Role}, l.FleetNode.Roles...) {
			join("role", role)
		}
		for key, value := range l.Labels {
			join("label", key+"_"+value)
		}
		variables := AnsibleHostVars{
			Host: l.Address, User: l.SSH.User, Port: l.SSH.Port, KeyFile: literal(l.KeyFile), Become: l.SSH.Sudo,
			Role: l.Role, Labels: orEmpty(l.Labels), Metadata: map[string]literal{},
		}
		for _, option := range l.options() {
			variables.Options = strings.TrimSpace(variables.Options + " -o " + text.ShellQuote(option))
		}
		for key, value := range l.FleetNode.Metadata {
			variables.Metadata[key] = literal(value)
		}
		inventory.All.Hosts[l.Name] = variables
	}
	return inventory
}
