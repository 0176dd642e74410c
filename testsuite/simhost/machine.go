// Package simhost simulates a machine with a real SSH server that runs real commands, as the current user, in a
// scratch directory. It is not a sandbox. It replaces only the few system paths and programs that Slipway's own
// scripts need.
//
// Commands see the scratch directory as SIMHOST_ROOT, and the machine's loopback address as SIMHOST_IP.
// Start with Config and Machine. The stand-ins for system programs are in the directory programs.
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
	"sync/atomic"
	"syscall"
	"time"
)

// Config describes a machine.
type Config struct {
	// Root is the scratch directory, which the machine creates and removes.
	Root     string
	IP       string
	RootKeys []string
	UserData string
	// CloudInit is how long cloud-init runs after SSH starts to answer.
	CloudInit time.Duration
	// CloudInitFails makes cloud-init end with an error.
	CloudInitFails bool
	// Image, if set, is a directory written by Snapshot. The disk starts as a copy of it.
	Image string
	// NoIPv4 and NoIPv6 remove the public addresses. Without IPv4, only Dial reaches the SSH server.
	NoIPv4, NoIPv6 bool
	// Neighbour returns the machine that has a private address in one of this machine's networks, or nil.
	Neighbour func(address string) *Machine
}

// Machine is one simulated machine.
type Machine struct {
	config Config
	// keys holds each user's authorized keys.
	keys map[string][]string
	port int

	lacksUserData atomic.Bool

	mutex    sync.Mutex
	on       bool
	listener net.Listener
	conns    map[net.Conn]bool
	// links are the machine's networks as they are now, and leases as they were when their interfaces came up.
	links, leases []Link
}

// New creates a machine that is powered off.
func New(config Config) (*Machine, error) {
	m := &Machine{
		config: config,
		keys:   map[string][]string{"root": config.RootKeys},
		port:   22,
		conns:  map[net.Conn]bool{},
	}
	if err := m.install(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(config.Root))
	}
	return m, nil
}

// Path maps a path on the simulated machine to the path on the real one.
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
		address := net.JoinHostPort(m.config.IP, strconv.Itoa(m.port))
		listener, err := net.Listen("tcp", address) //nolint:noctx // Listening does not block.
		if err != nil {
			const advice = "the simulated cloud needs all of 127.0.0.0/8, and without root an ssh.port above 1023"
			return fmt.Errorf("%w; %s", err, advice)
		}
		m.listener = listener
		go m.accept(listener)
	}
	m.on = true
	time.AfterFunc(m.config.CloudInit, m.finishCloudInit)
	return nil
}

// SkipUserData makes the next boot one in which cloud-init could not fetch the user data. Until the machine is powered
// off, it accepts no key.
func (m *Machine) SkipUserData() { m.lacksUserData.Store(true) }

// PowerOff drops the connections, kills the machine's processes, and unmounts its volumes.
func (m *Machine) PowerOff() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lacksUserData.Store(false)
	if !m.on {
		return
	}
	m.on = false
	defer m.unmountAll()
	if m.listener != nil {
		_ = m.listener.Close()
		m.listener = nil
	}
	for conn := range m.conns {
		_ = conn.Close()
	}
	// Scripts detach from their session, so they are found by the SIMHOST_ROOT in their environment.
	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environs {
		environ, _ := os.ReadFile(path)
		if bytes.Contains(environ, []byte(m.rootVariable()+"\x00")) {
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

func (m *Machine) rootVariable() string { return "SIMHOST_ROOT=" + m.config.Root }

// Remove powers the machine off and deletes its disk.
func (m *Machine) Remove() error {
	m.PowerOff()
	return os.RemoveAll(m.config.Root)
}
