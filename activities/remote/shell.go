package remote

import (
	"bufio"
	"bytes"
	"context"
	"embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/sshconn"
	"github.com/slipway/slipway/internal/text"
)

//go:embed scripts/*.sh
var scripts embed.FS

// bootstrap reads a script from stdin up to a line with one dot, and leaves the rest of stdin
// to it. It is one line with no single quote, so that any login shell passes it on unharmed.
const bootstrap = `n=$(printf "\nx"); s=; while IFS= read -r l && [ "$l" != . ]; do s=$s$l${n%x}; done; [ "$l" = . ] && eval "$s"`

// source returns a script after the parts that it builds on, without comments: sh reads stdin a byte at a time.
func source(name string) []byte {
	files := []string{"common.sh", name}
	switch name {
	case "attempt.sh", "supervise.sh":
		files = []string{"common.sh", "secrets.sh", "conclude.sh", name}
	case "log.sh":
		files = []string{"common.sh", "secrets.sh", name}
	}
	var out []byte
	for _, file := range files {
		content, _ := scripts.ReadFile("scripts/" + file) // Embedded, and each is run by a test.
		for line := range bytes.Lines(content) {
			if line = bytes.TrimLeft(line, "\t"); line[0] != '#' && line[0] != '\n' {
				out = append(out, line...)
			}
		}
	}
	return out
}

// shell runs Slipway's own scripts on hosts, or on the worker.
type shell struct {
	pool     *sshconn.Pool
	localDir string
}

// invocation is one of those scripts with its arguments.
type invocation struct {
	script string
	// inDir puts the target's folder before the other arguments.
	inDir bool
	args  []string
	stdin io.Reader
}

func (call invocation) command(target protocol.Target) string {
	command := "exec "
	if target.Sudo && target.User != "root" {
		command += "sudo -n "
	}
	command += "sh -c '" + bootstrap + "' slipway"
	if call.inDir {
		command += " " + text.ShellQuote(target.Dir)
	}
	for _, arg := range call.args {
		command += " " + text.ShellQuote(arg)
	}
	return command
}

func (call invocation) input() io.Reader {
	script := bytes.NewReader(append(source(call.script), ".\n"...))
	if call.stdin == nil {
		return script
	}
	return io.MultiReader(script, call.stdin)
}

// conversation is a script that is running.
type conversation struct {
	hostKey, bastionKey hostkey.Key
	// output ends with io.EOF if the script exits with 0, and otherwise with what ended it.
	output *bufio.Reader
	errors boundedBuffer
	close  func()
}

// invoke starts a script. The caller closes the conversation.
func (s shell) invoke(ctx context.Context, target protocol.Target, call invocation) (*conversation, error) {
	reader, writer := io.Pipe()
	c := &conversation{output: bufio.NewReader(reader)}
	var run func() error
	release := func(bool) {}
	if target.Local {
		process, err := s.localCommand(ctx, target, call)
		if err != nil {
			return nil, err
		}
		process.Stdin, process.Stdout, process.Stderr, run = call.input(), writer, &c.errors, process.Run
	} else {
		session, err := s.pool.Session(ctx, target)
		if err != nil {
			return nil, err
		}
		c.hostKey, c.bastionKey = session.Keys()
		session.Stdin, session.Stdout, session.Stderr, release = call.input(), writer, &c.errors, session.Release
		run = func() error { return session.Run(call.command(target)) }
	}
	// Closing a session does not end the wait for it, so the wait has to end on this side.
	stopWatching := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	c.close = func() {
		_ = reader.Close()
		release(!stopWatching())
	}
	go func() { writer.CloseWithError(run()) }()
	return c, nil
}

// localCommand gives local tasks the worker's environment, except for its own credentials.
func (s shell) localCommand(ctx context.Context, target protocol.Target, call invocation) (*exec.Cmd, error) {
	if s.localDir == "" {
		return nil, protocol.Refused.Errorf("this worker does not allow local tasks; start it with --allow-local")
	}
	target.Dir = filepath.Join(s.localDir, target.Dir)
	process := exec.CommandContext(ctx, "sh", "-c", call.command(target))
	process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HCLOUD_TOKEN=") || strings.HasPrefix(variable, "TEMPORAL_") || strings.HasPrefix(variable, "PARAM_")
	})
	process.SysProcAttr, process.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	return process, nil
}

// exitStatus returns the status that a script exited with. It has none if it was killed or cut off.
func exitStatus(err error) (status int, exited bool) {
	if remote, ok := errors.AsType[*ssh.ExitError](err); ok {
		return remote.ExitStatus(), remote.Signal() == ""
	}
	if local, ok := errors.AsType[*exec.ExitError](err); ok {
		return local.ExitCode(), local.Exited()
	}
	return 0, errors.Is(err, io.EOF)
}

// answer returns the words of the script's next answer, of which there is at least one.
// If the script ends without one, the error is Refused; if the connection does, Unreachable.
func (c *conversation) answer() ([]string, error) {
	var noise boundedBuffer
	for {
		line, err := c.output.ReadSlice('\n')
		if rest, found := bytes.CutPrefix(line, []byte("slipway: ")); found && err == nil && len(bytes.Fields(rest)) > 0 {
			return strings.Fields(string(rest)), nil
		}
		_, _ = noise.Write(line)
		status, exited := exitStatus(err)
		switch said := c.errors.String() + " " + noise.String(); {
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
		case exited && strings.HasPrefix(said, "sudo:"):
			return nil, protocol.Refused.Errorf("%s; ssh.sudo needs sudo to work without a password or a terminal", text.Line(said, 300))
		case exited && strings.TrimSpace(said) != "":
			return nil, protocol.Refused.Errorf("the host said: %s", text.Line(said, 600))
		case exited && status != 0:
			return nil, protocol.Refused.Errorf("the user's login shell ended with status %d, and ran nothing; Slipway needs one that can start sh", status)
		default:
			return nil, protocol.Unreachable.Errorf("the connection was lost")
		}
	}
}

// rest returns up to limit bytes of what follows the last answer, and whether that was all.
func (c *conversation) rest(limit int) (data []byte, whole bool) {
	data, err := io.ReadAll(io.LimitReader(c.output, int64(limit)))
	return data, len(data) < limit && err == nil
}

// reply is the one answer of a script, and up to 1 MiB that follows it.
type reply struct {
	words               []string
	rest                []byte
	hostKey, bastionKey hostkey.Key
}

// ask runs a script that gives one answer, and does not take long.
func (s shell) ask(ctx context.Context, target protocol.Target, call invocation) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return s.await(ctx, target, call)
}

// await is ask with no time limit.
func (s shell) await(ctx context.Context, target protocol.Target, call invocation) (reply, error) {
	c, err := s.invoke(ctx, target, call)
	if err != nil {
		return reply{}, err
	}
	defer c.close()
	r := reply{hostKey: c.hostKey, bastionKey: c.bastionKey}
	if r.words, err = c.answer(); err != nil {
		return r, err
	}
	var whole bool
	if r.rest, whole = c.rest(1 << 20); !whole {
		return r, protocol.Unreachable.Errorf("the host's answer broke off: %s", text.Line(c.errors.String(), 300))
	}
	return r, nil
}

// boundedBuffer keeps the start of what a host prints.
type boundedBuffer struct {
	mutex sync.Mutex
	data  []byte
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.data = append(b.data, data[:min(len(data), 4096-len(b.data))]...)
	return len(data), nil
}

func (b *boundedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return string(b.data)
}
