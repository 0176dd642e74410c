package shell

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const statusPrefix = "slipway: "

// Status is the words of a status line. There is at least one.
type Status []string

// Word returns the word at an index, or "" if the line is shorter.
func (s Status) Word(index int) string {
	if index >= len(s) {
		return ""
	}
	return s[index]
}

// Kind returns the first word.
func (s Status) Kind() string { return s.Word(0) }

// Detail returns the words after the first, joined by spaces.
func (s Status) Detail() string { return strings.Join(s[1:], " ") }

// Process is a script that has started.
type Process struct {
	// stdout ends with io.EOF if the script exits with 0, and otherwise with the error that has ended it.
	stdout *bufio.Reader
	stderr endsBuffer
	close  func()

	hostKey     hostkey.Key
	bastionKeys []hostkey.Key
}

// Close stops reading, and releases the SSH session.
func (p *Process) Close() { p.close() }

// Stderr returns the start and the end of what the script has written to its standard error.
func (p *Process) Stderr() string { return p.stderr.String() }

// NextStatus waits for the next status line. If the script fails before it prints one, the error is Permanent.
// If the connection ends, it is Unreachable.
func (p *Process) NextStatus() (Status, error) {
	var skipped endsBuffer
	for {
		line, err := p.stdout.ReadSlice('\n')
		words, hasPrefix := bytes.CutPrefix(line, []byte(statusPrefix))
		if err == nil && hasPrefix && len(bytes.Fields(words)) > 0 {
			return strings.Fields(string(words)), nil
		}

		_, _ = skipped.Write(line) // It never fails.
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, classifyEnd(err, p.Stderr()+" "+skipped.String())
		}
	}
}

// ReadPayload returns up to limit bytes of what follows the last status line. isComplete is false if there may be
// more, or if the script did not exit with 0.
func (p *Process) ReadPayload(limit int) (payload []byte, isComplete bool) {
	payload, err := io.ReadAll(io.LimitReader(p.stdout, int64(limit)))
	return payload, err == nil && len(payload) < limit
}

// classifyEnd explains why a script has ended without a status line. output is whatever else it has printed.
func classifyEnd(err error, output string) error {
	code, exited := exitCode(err)
	isFromSudo := strings.HasPrefix(output, "sudo:") || strings.HasPrefix(output, "sudo-rs:")
	switch {
	case failure.KindOf(err) != "":
		return err
	case exited && isFromSudo:
		return failure.Permanent.Errorf(
			"%s; set ssh.sudo_password, or let sudo work without a password or a terminal", text.Line(output, 300))
	case exited && strings.TrimSpace(output) != "":
		return failure.Permanent.Errorf("the host said: %s", text.Line(output, 600))
	case exited && code != 0:
		return failure.Permanent.Errorf(
			"the user's login shell ended with status %d, and ran nothing; Slipway needs one that can start sh", code)
	default:
		return failure.Unreachable.Errorf("the connection was lost")
	}
}

// exitCode returns the code with which a script has exited. exited is false if it was killed or cut off.
func exitCode(err error) (code int, exited bool) {
	remote, ok := errors.AsType[*ssh.ExitError](err)
	if ok {
		return remote.ExitStatus(), remote.Signal() == ""
	}
	local, ok := errors.AsType[*exec.ExitError](err)
	if ok {
		return local.ExitCode(), local.Exited()
	}
	return 0, errors.Is(err, io.EOF)
}

// endsBuffer keeps the first and the last bytes that are written to it, since the reason for a failure comes last.
// It is safe for concurrent use.
type endsBuffer struct {
	mutex sync.Mutex
	data  []byte
}

func (b *endsBuffer) Write(data []byte) (int, error) {
	const capacity = 4096

	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.data = append(b.data, data...)
	if len(b.data) > capacity {
		b.data = append(b.data[:capacity/2], b.data[len(b.data)-capacity/2:]...)
	}
	return len(data), nil
}

func (b *endsBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return string(b.data)
}
