package shell

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// sudo reads the password from the same input as the script. So the password is sent only when sudo has prompted for
// it, and the script only when sudo has started sh. Neither of the two signs stands in the command line as it is
// printed, because a login script's trace or sudo's own errors may repeat that line.
const (
	// sudoWithPassword ignores and leaves no cached credentials, so that no call depends on an earlier one.
	sudoWithPassword = `sudo -k -S '--prompt=slipway%%password'` //nolint:gosec // This is the prompt, and no password.
	promptSign       = "slipway%password"

	announceStart = `printf "slipway-%s\n" started >&2; `
	startSign     = "slipway-started\n"
)

func usesSudoPassword(target sshtarget.Target) bool {
	return UsesSudo(target) && target.SudoPassword != ""
}

// sudoPassword is the password for sudo on one target.
type sudoPassword struct {
	keyring sshconn.Keyring
	target  sshtarget.Target
}

// run is like session.Run, for a command that starts with sudoWithPassword.
func (p sudoPassword) run(session *ssh.Session, commandLine string) error {
	if p.wasRefused() {
		return p.refusedError()
	}
	password, err := p.keyring.Key.Open(p.target.SudoPassword)
	if err != nil {
		return failure.Permanent.Wrap(err)
	}

	dialogue := &sudoDialogue{password: append(password, '\n'), script: session.Stdin, scriptErrors: session.Stderr}
	session.Stdin = nil
	session.Stderr = dialogue
	dialogue.stdin, err = session.StdinPipe()
	if err != nil {
		return err
	}

	// Run returns after the last write to the dialogue.
	err = session.Run(commandLine)
	_, exited := exitCode(err)
	switch {
	case dialogue.hasStarted:
		return dialogue.inputErrorOr(err)
	case dialogue.wasRefused():
		p.noteRefusal()
		return p.refusedError()
	case exited && len(bytes.TrimSpace(dialogue.said)) > 0:
		// A host whose terminal settings echo the input must not get the password into an error.
		said := bytes.ReplaceAll(dialogue.said, bytes.TrimSpace(password), []byte("***"))
		return failure.Permanent.Errorf("sudo has failed: %s; %s must be allowed to run sh as root, without a terminal",
			text.Line(string(said), 300), p.target.User)
	default:
		return err
	}
}

func (p sudoPassword) refusedError() error {
	return failure.Permanent.Errorf("sudo has refused the password of %s; correct ssh.sudo_password, and apply again",
		p.target.User)
}

// sudoDialogue is the standard error of a session. It answers what sudo prints there.
type sudoDialogue struct {
	password []byte
	stdin    io.WriteCloser
	// script and scriptErrors are the streams of the command that sudo starts.
	script       io.Reader
	scriptErrors io.Writer

	// said is what has been printed since the last prompt.
	said       []byte
	prompts    int
	hasStarted bool

	mutex    sync.Mutex
	inputErr error
}

func (d *sudoDialogue) Write(data []byte) (int, error) {
	if d.hasStarted {
		return d.scriptErrors.Write(data)
	}

	const capacity = 4096
	d.said = append(d.said[max(0, len(d.said)-capacity):], data...)
	_, afterStart, hasStarted := bytes.Cut(d.said, []byte(startSign))
	_, afterPrompt, hasPrompted := bytes.Cut(d.said, []byte(promptSign))

	// A write to stdin fails only if the session has ended, which Run reports.
	switch {
	case hasStarted:
		d.hasStarted = true
		_, _ = d.scriptErrors.Write(afterStart)
		go d.sendScript()
	case hasPrompted && d.prompts == 0:
		d.prompts++
		d.said = afterPrompt
		_, _ = d.stdin.Write(d.password)
	case hasPrompted:
		// A second try could only bring the account closer to being locked.
		d.prompts++
		_ = d.stdin.Close()
	}
	return len(data), nil
}

// wasRefused also recognizes a sudo that allows only one try, and so does not prompt again.
func (d *sudoDialogue) wasRefused() bool {
	return d.prompts > 1 || (d.prompts == 1 && bytes.Contains(d.said, []byte("incorrect")))
}

func (d *sudoDialogue) sendScript() {
	_, err := io.Copy(d.stdin, d.script)
	d.mutex.Lock()
	d.inputErr = err
	d.mutex.Unlock()
	_ = d.stdin.Close()
}

// inputErrorOr reports input that could not be read, as a session does. A script may end without reading it all.
func (d *sudoDialogue) inputErrorOr(err error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if err != nil || errors.Is(d.inputErr, io.EOF) {
		return err
	}
	return d.inputErr
}
