package ssh

import (
	"bufio"
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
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
	case "begin.sh":
		files = []string{name}
	case "attempt.sh":
		files = []string{"common.sh", "secrets.sh", "conclude.sh", name}
	case "supervise.sh":
		files = []string{"common.sh", "secrets.sh", "conclude.sh", "guard.sh", name}
	case "reach.sh":
		files = []string{"common.sh", "mark_run.sh", name}
	case "log.sh":
		files = []string{"common.sh", "secrets.sh", name}
	}
	var out []byte
	for _, file := range files {
		content, _ := scripts.ReadFile("scripts/" + file) // Embedded, and each is run by a test.
		for line := range bytes.Lines(content) {
			line = bytes.TrimLeft(line, "\t")
			if line[0] != '#' && line[0] != '\n' {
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
	// mark, if set, has the script refuse a folder with another run's mark. It needs inDir.
	mark ownership.Mark
}

// writes reports whether the call may change the host. Any script does that is not known to only read.
func (call invocation) writes() bool {
	switch call.script {
	case "markers.sh", "log.sh", "probe.sh":
		return false
	case "nginx.sh", "team_keys.sh":
		return call.args[0] != "read"
	case "confirm.sh":
		return call.args[1] != "await"
	case "control_plane.sh":
		return call.args[0] != "credentials" && call.args[0] != "pki"
	case "visit.sh":
		return len(call.args) > 0
	}
	return true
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

// markCheck is short, and starts no process, since it comes before every attempt.
func (call invocation) markCheck() []byte {
	if call.mark == "" {
		return nil
	}
	const check = `case $1 in \~/*) m=$HOME/${1#??} ;; *) m=$1 ;; esac
! read -r m 2>/dev/null <"$m/mark" || [ "$m" = %s ] || { printf '\nslipway: overtaken %%s\n' "$m"; exit; }
`
	return fmt.Appendf(nil, check, text.ShellQuote(string(call.mark)))
}

func (call invocation) input() io.Reader {
	script := bytes.NewReader(slices.Concat(call.markCheck(), source(call.script), []byte(".\n")))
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
		c.hostKey, c.bastionKey = session.HostKeys()
		session.Stdin, session.Stdout, session.Stderr, release = call.input(), writer, &c.errors, session.Release
		run = func() error { return session.Run(call.command(target)) }
	}
	// The check comes after the login, which may have taken long.
	if call.writes() {
		if err := fence.Check(ctx); err != nil {
			release(false)
			return nil, err
		}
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
		return nil, failure.Permanent.Errorf("this worker does not allow local tasks; start it with --allow-local")
	}
	target.Dir = filepath.Join(s.localDir, target.Dir)
	process := exec.CommandContext(ctx, "sh", "-c", call.command(target))
	process.Env = slices.DeleteFunc(os.Environ(), isSlipways)
	process.SysProcAttr, process.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	return process, nil
}

// isSlipways reports whether a variable of the worker's may hold one of Slipway's credentials, or lead to one.
// A task's own SLIPWAY_ and PARAM_ variables are set later, from its work folder.
func isSlipways(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	// These two are no secrets, and a local task may well call slipway.
	if name == "SLIPWAY_STATE_DIR" || name == "SLIPWAY_ACTOR" {
		return false
	}
	prefixes := []string{"SLIPWAY_", "TEMPORAL_", "PARAM_", "HCLOUD_TOKEN=", "SOPS_AGE_KEY=", "CREDENTIALS_DIRECTORY="}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// exitStatus returns the status that a script exited with. It has none if it was killed or cut off.
func exitStatus(err error) (status int, exited bool) {
	remote, ok := errors.AsType[*ssh.ExitError](err)
	if ok {
		return remote.ExitStatus(), remote.Signal() == ""
	}
	if local, ok := errors.AsType[*exec.ExitError](err); ok {
		return local.ExitCode(), local.Exited()
	}
	return 0, errors.Is(err, io.EOF)
}
