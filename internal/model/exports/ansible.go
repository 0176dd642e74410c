package exports

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// AnsibleInventory is an inventory for Ansible's yaml plugin, which also reads JSON.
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

// AnsibleHostVars are the variables of one host.
type AnsibleHostVars struct {
	Host     string                    `json:"ansible_host"`
	User     string                    `json:"ansible_user"`
	Port     int                       `json:"ansible_port"`
	KeyFile  ansibleLiteral            `json:"ansible_ssh_private_key_file,omitempty"`
	Options  ansibleLiteral            `json:"ansible_ssh_common_args,omitempty"`
	Become   bool                      `json:"ansible_become,omitempty"`
	Role     string                    `json:"slipway_role"`
	Labels   map[string]string         `json:"slipway_labels"`
	Metadata map[string]ansibleLiteral `json:"slipway_metadata"`
}

// ansibleLiteral is text that Ansible must not evaluate as a Jinja template.
type ansibleLiteral string

func (l ansibleLiteral) MarshalJSON() ([]byte, error) {
	if !strings.Contains(string(l), "{") {
		return json.Marshal(string(l))
	}
	return json.Marshal(map[string]string{"__ansible_unsafe": string(l)})
}

// AnsibleInventoryOf lists the servers, and groups them as role_X, pool_X, class_X and label_KEY_VALUE.
func AnsibleInventoryOf(logins []Login) AnsibleInventory {
	var inventory AnsibleInventory
	inventory.All.Hosts = map[string]AnsibleHostVars{}
	inventory.All.Children = map[string]AnsibleGroup{}
	notInGroupNames := regexp.MustCompile(`[^A-Za-z0-9_]`)

	for _, login := range logins {
		inventory.All.Hosts[login.Name] = hostVarsOf(login)
		for _, group := range groupsOf(login.Host) {
			group = notInGroupNames.ReplaceAllString(group, "_")
			if _, exists := inventory.All.Children[group]; !exists {
				inventory.All.Children[group] = AnsibleGroup{Hosts: map[string]struct{}{}}
			}
			inventory.All.Children[group].Hosts[login.Name] = struct{}{}
		}
	}
	return inventory
}

func groupsOf(host desired.Host) []string {
	var groups []string
	add := func(kind, name string) {
		if name != "" {
			groups = append(groups, kind+"_"+name)
		}
	}

	add("pool", host.Pool)
	add("class", host.FleetNode.Class)
	for _, role := range rolesOf(host) {
		add("role", role)
	}
	for key, value := range host.Labels {
		add("label", key+"_"+value)
	}
	return groups
}

func hostVarsOf(login Login) AnsibleHostVars {
	var sshArgs []string
	for _, option := range login.sshOptions() {
		sshArgs = append(sshArgs, "-o", text.ShellQuote(option))
	}
	metadata := map[string]ansibleLiteral{}
	for key, value := range login.FleetNode.Metadata {
		metadata[key] = ansibleLiteral(value)
	}

	return AnsibleHostVars{
		Host:     login.Address,
		User:     login.SSH.User,
		Port:     login.SSH.Port,
		KeyFile:  ansibleLiteral(login.KeyFile),
		Options:  ansibleLiteral(strings.Join(sshArgs, " ")),
		Become:   login.SSH.Sudo,
		Role:     login.Role,
		Labels:   orEmpty(login.Labels),
		Metadata: metadata,
	}
}
