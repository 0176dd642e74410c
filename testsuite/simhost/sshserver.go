package simhost

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

func (m *Machine) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go m.trackAndServe(conn)
	}
}

// trackAndServe serves a connection until it ends or the machine is powered off.
func (m *Machine) trackAndServe(conn net.Conn) {
	defer conn.Close()
	m.mutex.Lock()
	on := m.on
	m.conns[conn] = true
	m.mutex.Unlock()
	if on {
		m.serve(conn)
	}
	m.mutex.Lock()
	delete(m.conns, conn)
	m.mutex.Unlock()
}

func (m *Machine) serve(conn net.Conn) {
	pem, _ := os.ReadFile(m.Path(loadedKeyPath))
	hostKey, err := ssh.ParsePrivateKey(pem)
	_, missing := os.Stat(m.Path(HostKeyPath))
	if err != nil || missing != nil {
		return
	}
	config := &ssh.ServerConfig{PublicKeyCallback: m.authorize}
	config.AddHostKey(hostKey)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}

	go ssh.DiscardRequests(requests)
	for offer := range channels {
		switch offer.ChannelType() {
		case "direct-tcpip":
			go m.forward(offer)
		case "session":
			channel, requests, err := offer.Accept()
			if err == nil {
				go m.session(channel, requests)
			}
		default:
			_ = offer.Reject(ssh.UnknownChannelType, "only sessions and forwarding")
		}
	}
}

func (m *Machine) authorize(conn ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
	if m.lacksUserData.Load() {
		return nil, errors.New("no key is installed")
	}
	for _, line := range m.keys[conn.User()] {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err == nil && bytes.Equal(key.Marshal(), offered.Marshal()) {
			return &ssh.Permissions{}, nil
		}
	}
	return nil, errors.New("not authorized")
}

func (m *Machine) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var payload struct{ Command string }
		isExec := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		if request.Reply(isExec, nil) != nil || !isExec {
			continue
		}
		go ssh.DiscardRequests(requests)
		status := m.run(channel, payload.Command)
		if status >= 0 {
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
		}
		return
	}
}

// run returns the command's exit status, or -1 if it has none.
func (m *Machine) run(channel ssh.Channel, command string) int {
	// Arguments that name system directories are redirected to the scratch directory.
	root := strings.ReplaceAll(m.config.Root, "'", `'\''`)
	command = strings.NewReplacer(" '/etc/", " '"+root+"/etc/", " '/var/lib/", " '"+root+"/var/lib/").Replace(command)

	process := m.shell(command)
	process.Stdout = channel
	process.Stderr = channel.Stderr()
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := process.StdinPipe()
	if err != nil || process.Start() != nil {
		return -1
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	_ = process.Wait()
	return process.ProcessState.ExitCode()
}

func (m *Machine) shell(command string) *exec.Cmd {
	process := exec.Command("sh", "-c", command) //nolint:noctx // As under sshd, it outlives its connection.
	process.Dir = m.Path("home")
	process.Env = []string{
		m.rootVariable(),
		"SIMHOST_IP=" + m.config.IP,
		"HOME=" + process.Dir,
		"PATH=" + m.Path("bin") + ":" + os.Getenv("PATH"),
	}
	return process
}
