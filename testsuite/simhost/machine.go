// Package simhost is a pretend machine: a real SSH server that runs real commands, as the
// current user, in a scratch folder. It is no sandbox. It only stands in for the few system
// paths and programs that Slipway's own scripts need.
//
// Commands see the scratch folder as SIMHOST_ROOT, and the machine's loopback address as SIMHOST_IP.
package simhost

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Config describes a machine.
type Config struct {
	// Root is the scratch folder, which the machine creates and removes.
	Root     string
	IP       string
	RootKeys []string
	UserData string
	// CloudInit is how long cloud-init goes on after SSH answers; CloudInitFails, whether it ends in error.
	CloudInit      time.Duration
	CloudInitFails bool
	// Image is a folder written by Snapshot, which the disk starts as a copy of.
	Image string
	// NoIPv4 and NoIPv6 take away public addresses. Without IPv4, only Dial reaches the SSH server.
	NoIPv4, NoIPv6 bool
	// Neighbour returns the machine that has a private address in one of this one's networks, or nil.
	Neighbour func(address string) *Machine
}

// Machine is one pretend machine.
type Machine struct {
	config Config
	// keys holds each user's authorized keys.
	keys map[string][]string
	port int

	mutex    sync.Mutex
	on       bool
	listener net.Listener
	conns    map[net.Conn]bool
}

// New installs a machine, switched off.
func New(config Config) (*Machine, error) {
	m := &Machine{config: config, keys: map[string][]string{"root": config.RootKeys}, port: 22, conns: map[net.Conn]bool{}}
	if err := m.install(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(config.Root))
	}
	return m, nil
}

// Path returns where a path of the machine really is.
func (m *Machine) Path(path string) string { return filepath.Join(m.config.Root, path) }

// IP returns the loopback address that stands for all of the machine's addresses.
func (m *Machine) IP() string { return m.config.IP }

// PowerOn boots the machine, and starts the SSH server.
func (m *Machine) PowerOn() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.on {
		return nil
	}
	if err := m.boot(); err != nil {
		return err
	}
	if !m.config.NoIPv4 {
		listener, err := net.Listen("tcp", net.JoinHostPort(m.config.IP, strconv.Itoa(m.port))) //nolint:noctx // Listening does not wait.
		if err != nil {
			return fmt.Errorf("%w; the simulated cloud needs all of 127.0.0.0/8, and without root an ssh.port above 1023", err)
		}
		m.listener = listener
		go m.accept(listener)
	}
	m.on = true
	time.AfterFunc(m.config.CloudInit, m.finishCloudInit)
	return nil
}

// PowerOff drops the connections, kills what runs on the machine, and forgets what is not on its disk.
func (m *Machine) PowerOff() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.on {
		return
	}
	m.on = false
	defer m.halt()
	if m.listener != nil {
		_ = m.listener.Close()
		m.listener = nil
	}
	for conn := range m.conns {
		_ = conn.Close()
	}
	// Scripts detach themselves, but keep the variable that says where they were started.
	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environs {
		environ, _ := os.ReadFile(path)
		if bytes.Contains(environ, []byte(m.tag()+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// Cut drops the connections, and leaves the machine running.
func (m *Machine) Cut() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for conn := range m.conns {
		_ = conn.Close()
	}
}

func (m *Machine) tag() string { return "SIMHOST_ROOT=" + m.config.Root }

// Remove switches the machine off and deletes its disk.
func (m *Machine) Remove() error {
	m.PowerOff()
	return os.RemoveAll(m.config.Root)
}
