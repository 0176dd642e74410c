package simhost

import (
	"crypto/ed25519"
	"embed"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// HostKeyPath is where the machine's host key is. As with OpenSSH, a change counts after a reload.
const HostKeyPath = "etc/ssh/ssh_host_ed25519_key"

const (
	loadedKeyPath = "run/loaded_host_key"
	cloudInitPath = "run/cloud-init"
)

// programs stand in for system programs, which must neither be needed nor reached on the real machine.
//
//go:embed programs/*.sh
var programs embed.FS

func (m *Machine) install() error {
	config, err := readUserData(m.config.UserData)
	if err != nil {
		return fmt.Errorf("user data: %w", err)
	}
	for _, user := range config.Users {
		m.keys[user.Name] = user.Keys
	}
	for _, file := range config.Files {
		if strings.HasPrefix(file.Path, "/etc/ssh/sshd_config.d/") {
			_, _ = fmt.Sscanf(file.Content, "Port %d", &m.port) // Other settings leave the port as it is.
		}
	}
	if m.config.Image != "" {
		if err := copyDisk(m.config.Image, m.config.Root, nil); err != nil {
			return err
		}
	}
	hostKey, _, err := NewKey()
	if config.HostKeys.Private != "" {
		hostKey = config.HostKeys.Private
	}
	spare, sparePublic, spareErr := NewKey()
	return errors.Join(err, spareErr, m.installUsers(), m.installPrograms(),
		m.write(HostKeyPath, hostKey), m.write(cloudInitPath, "running\n"), m.write("var/lib/cloud/instance/user-data.txt", m.config.UserData),
		m.write("run/spare", spare), m.write("run/spare.pub", sparePublic+" root@simhost\n"))
}

// installUsers gives all users one home. Like cloud-init, it keeps the keys that an image has left there.
func (m *Machine) installUsers() error {
	const keysPath = "home/.ssh/authorized_keys"
	passwd, keys := "", m.read(keysPath)
	for _, user := range slices.Sorted(maps.Keys(m.keys)) {
		passwd += user + ":x:0:0::/home:/bin/sh\n"
		for _, key := range m.keys[user] {
			key = strings.TrimSpace(key)
			if !strings.Contains(keys, key) {
				keys += key + "\n"
			}
		}
	}
	return errors.Join(m.write("etc/passwd", passwd), m.write(keysPath, keys))
}

func (m *Machine) installPrograms() error {
	files, err := programs.ReadDir("programs")
	for _, file := range files {
		body, readErr := programs.ReadFile("programs/" + file.Name())
		err = errors.Join(err, readErr, m.writeProgram(strings.TrimSuffix(file.Name(), ".sh"), string(body)))
	}
	// Scripts try these if others are missing. Here they must not find the real ones.
	for _, name := range []string{"nft", "resolvconf"} {
		err = errors.Join(err, m.writeProgram(name, "exit 127"))
	}
	// The real ones would take the real machine down.
	for _, name := range []string{"reboot", "shutdown", "poweroff", "halt", "kexec", "kubeadm"} {
		err = errors.Join(err, m.writeProgram(name, "echo '"+name+": not on a simulated server; use the lab' >&2; exit 1"))
	}
	return err
}

// read takes a file that is missing for an empty one.
func (m *Machine) read(path string) string {
	content, _ := os.ReadFile(m.Path(path))
	return string(content)
}

func (m *Machine) write(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(m.Path(path)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(m.Path(path), []byte(content), 0o700)
}

// writeProgram holds off forks, since a child that inherits the open file would make it "text file busy".
func (m *Machine) writeProgram(name, body string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return m.write("bin/"+name, "#!/bin/sh\n: \"${SIMHOST_ROOT:?}\"\n"+body+"\n")
}

func (m *Machine) finishCloudInit() {
	state := "done\n"
	if m.config.CloudInitFails {
		state = "error\n"
	}
	// Both fail only if the machine has been removed meanwhile.
	_ = os.WriteFile(m.Path(cloudInitPath+".next"), []byte(state), 0o600)
	_ = os.Rename(m.Path(cloudInitPath+".next"), m.Path(cloudInitPath))
}

// NewKey makes an Ed25519 key, in OpenSSH's formats.
func NewKey() (private, public string, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", "", err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", "", err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return "", "", err
	}
	return string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))), nil
}
