package remote

import (
	"bufio"
	"bytes"
	"context"
	"embed"
	"errors"
	"io"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

//go:embed scripts/*.sh
var scripts embed.FS

// bootstrap reads a script from stdin up to a line with one dot, and leaves the rest of stdin
// to it. It is one line with no single quote, so that any login shell passes it on unharmed.
const bootstrap = `n=$(printf "\nx"); s=; while IFS= read -r l && [ "$l" != . ]; do s=$s$l${n%x}; done; [ "$l" = . ] && eval "$s"`

// source returns a script after the common part, without comments: sh reads stdin a byte at a time.
func source(name string) []byte {
	var out []byte
	for _, file := range []string{"common.sh", name} {
		content, _ := scripts.ReadFile("scripts/" + file) // Embedded, and each is run by a test.
		for line := range bytes.Lines(content) {
			if line = bytes.TrimLeft(line, "\t"); line[0] != '#' && line[0] != '\n' {
				out = append(out, line...)
			}
		}
	}
	return out
}

// invocation is one of Slipway's own scripts with its arguments.
type invocation struct {
	script string
	args   []string
	stdin  []byte
	asRoot bool
}

func (call invocation) command(target protocol.Target) string {
	command := "exec "
	if call.asRoot && target.User != "root" {
		command += "sudo -n "
	}
	command += "sh -c '" + bootstrap + "' slipway"
	for _, arg := range call.args {
		command += " " + text.ShellQuote(arg)
	}
	return command
}

// conversation is a script running on a host.
type conversation struct {
	hostKey ssh.PublicKey
	// output ends with io.EOF if the script exits with 0, and otherwise with what ended it.
	output *bufio.Reader
	errors boundedBuffer
	close  func()
}

// invoke starts a script. The caller closes the conversation.
func (p *pool) invoke(ctx context.Context, target protocol.Target, call invocation) (*conversation, error) {
	session, conn, err := p.session(ctx, target)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	c := &conversation{hostKey: conn.hostKey, output: bufio.NewReader(reader)}
	// OpenSSH keeps a closed session open until its command ends, so the wait has to end on this
	// side, and the connection, which is left with a session too many, has to go.
	stopWatching := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	c.close = func() {
		if !stopWatching() {
			p.retire(conn.login, func(other *connection) bool { return other == conn })
		}
		_ = errors.Join(reader.Close(), session.Close())
		p.release(conn)
	}
	session.Stdin = io.MultiReader(bytes.NewReader(source(call.script)), strings.NewReader(".\n"), bytes.NewReader(call.stdin))
	session.Stdout, session.Stderr = writer, &c.errors
	go func() { writer.CloseWithError(session.Run(call.command(target))) }()
	return c, nil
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
		exit, exited := errors.AsType[*ssh.ExitError](err)
		switch said := c.errors.String() + " " + noise.String(); {
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
		case (exited && exit.Signal() == "" || errors.Is(err, io.EOF)) && strings.TrimSpace(said) != "":
			return nil, protocol.Refused.Errorf("the host said: %s", text.Line(said, 600))
		case exited && exit.Signal() == "":
			return nil, protocol.Refused.Errorf("the user's login shell ended with status %d, and ran nothing; Slipway needs one that can start sh", exit.ExitStatus())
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

// ask runs a script that gives one answer, and does not take long.
func (p *pool) ask(ctx context.Context, target protocol.Target, call invocation) ([]string, ssh.PublicKey, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*handshakeTimeout)
	defer cancel()
	c, err := p.invoke(ctx, target, call)
	if err != nil {
		return nil, nil, err
	}
	defer c.close()
	words, err := c.answer()
	return words, c.hostKey, err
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
