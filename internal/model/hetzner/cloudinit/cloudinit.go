// Package cloudinit writes the user data that a new server boots with.
package cloudinit

import (
	"encoding/json"
	"fmt"
)

// Settings is what a server needs for Slipway's first login.
type Settings struct {
	User     string
	Port     int
	LoginKey string
	// The throwaway host key, in OpenSSH's formats.
	HostPrivateKey, HostPublicKey string
	// ExtraUserData is the user's own user data, which has passed Check.
	ExtraUserData string
}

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

// UserData returns a cloud-config document. Its body is JSON, which is YAML with no room for misreading.
func UserData(s Settings) (string, error) {
	c := config{HostKeys: hostKeys{Private: s.HostPrivateKey, Public: s.HostPublicKey}}
	if s.User != "root" {
		c.Users = []user{{Name: s.User, Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD:ALL", Keys: []string{s.LoginKey}}}
	}
	if s.Port != 22 {
		c.Files = []file{{Path: "/etc/ssh/sshd_config.d/10-slipway.conf", Content: fmt.Sprintf("Port %d\n", s.Port)}}
		// Where systemd listens on sshd's behalf, it has read the port before this file was written.
		c.Commands = [][]string{{"sh", "-c", "if systemctl is-active --quiet ssh.socket; then systemctl daemon-reload && systemctl restart ssh.socket; fi"}}
	}
	body, err := json.Marshal(c)
	own := "#cloud-config\n" + string(body) + "\n"
	if s.ExtraUserData == "" {
		return own, err
	}
	return beside(own, s.ExtraUserData), err
}
