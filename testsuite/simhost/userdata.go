package simhost

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
)

// cloudConfig is the part of cloud-init's format that the simulated machine supports.
type cloudConfig struct {
	HostKeys struct {
		Private string `yaml:"ed25519_private"`
	} `yaml:"ssh_keys"`
	Files []struct {
		Path    string `yaml:"path"`
		Content string `yaml:"content"`
	} `yaml:"write_files"`
	Commands []yaml.Node `yaml:"runcmd"`
}

// applyUserData takes the users' keys and the SSH port from the user data. It runs none of its scripts and commands,
// which would change the real machine. The lab's tests compare cloudinit.Merge with cloud-init itself.
func (m *Machine) applyUserData() (cloudConfig, error) {
	var config cloudConfig
	merged, err := cloudinit.Merge(m.config.UserData)
	if err != nil {
		return config, err
	}
	if err := merged.Decode(&config); err != nil {
		return config, err
	}

	for user, keys := range merged.AuthorizedKeys() {
		m.keys[user] = append(keys, m.keys[user]...)
	}
	for _, command := range config.Commands {
		// The words are sh, -c, the script, its name, the user and the key.
		words := command.Content
		if len(words) == 6 && words[3].Value == cloudinit.LoginCommand {
			m.keys[words[4].Value] = append(m.keys[words[4].Value], words[5].Value)
		}
	}
	for _, file := range config.Files {
		if strings.HasPrefix(file.Path, "/etc/ssh/sshd_config.d/") {
			_, _ = fmt.Sscanf(file.Content, "Port %d", &m.port) // Other settings leave the port as it is.
		}
	}
	return config, nil
}
