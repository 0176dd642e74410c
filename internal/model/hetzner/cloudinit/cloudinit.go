// Package cloudinit writes the user data that a new Hetzner server boots with.
//
// Start with UserData. The user data from a spec comes first in it, so that cloud-init reads that as it would alone.
// Slipway's own parts follow, and only add to the result. Unpack and Validate prepare the user data from a spec, and
// Merge tells what cloud-init makes of any.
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

	// mergeOwn puts Slipway's files and commands before the user's. Only its strings, which are the host key, replace a
	// value of the user's.
	mergeOwn = "list(prepend)+dict(no_replace,recurse_list,recurse_str)+str()"
)

// Settings is what a server needs for Slipway's first login.
type Settings struct {
	User     string
	Port     int
	LoginKey string
	// HasSudoPassword is true if Slipway can answer sudo's prompt. The user's own rules for sudo then stand alone.
	HasSudoPassword bool
	// HostPrivateKey and HostPublicKey are a temporary host key in OpenSSH's formats. By it Slipway recognizes the
	// server at the first login.
	HostPrivateKey string
	HostPublicKey  string
	// ExtraUserData is the user data from the spec, if any. It must have passed Validate.
	ExtraUserData string
}

// ownConfig is the part of cloud-init's schema that Slipway uses.
type ownConfig struct {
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

type file struct {
	Path        string `json:"path"`
	Content     string `json:"content"`
	Permissions string `json:"permissions,omitempty"`
}

// UserData returns a cloud-config document, or a MIME message with the extra user data and Slipway's own. A message
// that is too large for Hetzner is compressed.
func UserData(settings Settings) (string, error) {
	own := newOwnConfig(settings)
	if settings.ExtraUserData == "" {
		// Hetzner itself gives the login key to root.
		if settings.User != rootUser {
			own.Users = []user{newLoginUser(settings)}
		}
		return own.document()
	}

	parts, err := splitParts(settings.ExtraUserData)
	if err != nil {
		return "", err
	}
	theirs, err := mergeParts(parts)
	if err != nil {
		return "", err
	}
	login, err := loginPart(theirs, settings)
	if err != nil {
		return "", err
	}
	if theirs.isIncomplete && settings.User != rootUser {
		own.ensureLogin(settings)
	}
	document, err := own.document()
	if err != nil {
		return "", err
	}
	return fitLimit(joinParts(append(parts, login, newConfigPart(document, mergeOwn))))
}

func newOwnConfig(settings Settings) ownConfig {
	c := ownConfig{HostKeys: hostKeys{Private: settings.HostPrivateKey, Public: settings.HostPublicKey}}
	if settings.Port != defaultSSHPort {
		c.Files = []file{{
			Path:    "/etc/ssh/sshd_config.d/10-slipway.conf",
			Content: fmt.Sprintf("Port %d\n", settings.Port),
		}}
		c.Commands = [][]string{{"sh", "-c", restartSSHSocket}}
	}
	return c
}

// document writes JSON, which is valid YAML, and none of whose values can be misread as another type.
func (c ownConfig) document() (string, error) {
	body, err := json.Marshal(c)
	return cloudConfigHeader + "\n" + string(body) + "\n", err
}
