package ssh

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// answer returns the words of the script's next answer, of which there is at least one.
// If the script ends without one, the error is Refused; if the connection does, Unreachable.
func (c *conversation) answer() ([]string, error) {
	var noise boundedBuffer
	for {
		line, err := c.output.ReadSlice('\n')
		rest, found := bytes.CutPrefix(line, []byte("slipway: "))
		if found && err == nil && len(bytes.Fields(rest)) > 0 {
			return strings.Fields(string(rest)), nil
		}
		_, _ = noise.Write(line)
		status, exited := exitStatus(err)
		said := c.errors.String() + " " + noise.String()
		switch {
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
		case exited && strings.HasPrefix(said, "sudo:"):
			return nil, failure.Permanent.Errorf("%s; ssh.sudo needs sudo to work without a password or a terminal", text.Line(said, 300))
		case exited && strings.TrimSpace(said) != "":
			return nil, failure.Permanent.Errorf("the host said: %s", text.Line(said, 600))
		case exited && status != 0:
			return nil, failure.Permanent.Errorf("the user's login shell ended with status %d, and ran nothing; Slipway needs one that can start sh", status)
		default:
			return nil, failure.Unreachable.Errorf("the connection was lost")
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
	r.words, err = c.answer()
	if err != nil {
		return r, err
	}
	var whole bool
	r.rest, whole = c.rest(1 << 20)
	if !whole {
		return r, failure.Unreachable.Errorf("the host's answer broke off: %s", text.Line(c.errors.String(), 300))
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
