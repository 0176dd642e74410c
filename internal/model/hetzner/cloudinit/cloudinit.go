// Package cloudinit writes the user data that a new Hetzner server boots with.
//
// Start with UserData. Validate checks the user data from a spec, which is sent together with Slipway's own.
package cloudinit

import (
	"encoding/json"
	"fmt"
)

const (
	defaultSSHPort = 22
	// restartSSHSocket is for systems where systemd listens on behalf of sshd. There, systemd has read the port before
	// cloud-init writes the new one.
	restartSSHSocket = "if systemctl is-active --quiet ssh.socket; " +
		"then systemctl daemon-reload && systemctl restart ssh.socket; fi"
)

// Settings is what a server needs for Slipway's first login.
type Settings struct {
	User     string
	Port     int
	LoginKey string
	// HostPrivateKey and HostPublicKey are a temporary host key in OpenSSH's formats. By it Slipway recognizes the
	// server at the first login.
	HostPrivateKey string
	HostPublicKey  string
	// ExtraUserData is the user data from the spec, if any. It must have passed Validate.
	ExtraUserData string
}

// config is the part of cloud-init's schema that Slipway uses.
type config struct {
	HostKeys     hostKeys   `json:"ssh_keys"`
	PasswordAuth bool       `json:"ssh_pwauth"`
	Users        []user     `json:"users,omitempty"`
	Files        []file     `json:"write_files,omitempty"`
	Commands     [][]string `json:"runcmd,omitempty"`
}

type hostKeys struct {
	Private string `json:"ed25519_private"`
	Public  string `json:"ed25519_public"`
}

type user struct {
	Name  string   `json:"name"`
	Shell string   `json:"shell"`
	Sudo  string   `json:"sudo"`
	Keys  []string `json:"ssh_authorized_keys"`
}

type file struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// UserData returns a cloud-config document, or a MIME message with that and the extra user data.
func UserData(settings Settings) (string, error) {
	c := config{HostKeys: hostKeys{Private: settings.HostPrivateKey, Public: settings.HostPublicKey}}
	// Hetzner itself gives the login key to root.
	if settings.User != "root" {
		c.Users = []user{{
			Name:  settings.User,
			Shell: "/bin/bash",
			Sudo:  "ALL=(ALL) NOPASSWD:ALL",
			Keys:  []string{settings.LoginKey},
		}}
	}
	if settings.Port != defaultSSHPort {
		c.Files = []file{{
			Path:    "/etc/ssh/sshd_config.d/10-slipway.conf",
			Content: fmt.Sprintf("Port %d\n", settings.Port),
		}}
		c.Commands = [][]string{{"sh", "-c", restartSSHSocket}}
	}

	// JSON is valid YAML, and none of its values can be misread as another type.
	body, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	document := cloudConfigHeader + "\n" + string(body) + "\n"
	if settings.ExtraUserData == "" {
		return document, nil
	}
	return multipartMessage(document, settings.ExtraUserData), nil
}
