package ssh

import (
	"context"
	"strconv"
	"strings"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// logPageSize keeps a page below the size at which Temporal warns about a payload, once it is sealed and encoded.
const logPageSize = 256 << 10

// The states of an attempt that log.sh reports.
const (
	logRunning = "running"
	logEnded   = "ended"
	logMissing = "missing"
)

// logChunk is a part of a log as the host has sent it.
type logChunk struct {
	offset int64
	text   string
	state  string
	// isLast is true if the host has nothing after it.
	isLast bool
}

// readLog returns one page of an attempt's log, masked, and sealed for the command that has asked for it.
func (h *hosts) readLog(ctx context.Context, request protocol.LogRequest) (protocol.LogPage, error) {
	masks, err := h.store.serverMasks(ctx, request.Cluster, request.Server)
	if err != nil {
		return protocol.LogPage{}, err
	}
	chunk, err := h.readLogChunk(ctx, request)
	if err != nil {
		return protocol.LogPage{}, err
	}

	length := chunk.maskableLength(masks)
	if length == 0 && len(chunk.text) == logPageSize {
		// The whole page consists of secrets and escape sequences, so there is no place to cut it.
		return protocol.LogPage{}, failure.Permanent.Errorf(
			"the log has a line that cannot be masked; read it on the host, or use --tail")
	}
	sealed, err := request.Reader.Seal([]byte(masks.Apply(chunk.text[:length])))
	if err != nil {
		return protocol.LogPage{}, failure.Permanent.Wrap(err)
	}
	return protocol.LogPage{
		Text:    sealed,
		Next:    chunk.offset + int64(length),
		More:    !chunk.isLast,
		Ended:   chunk.state == logEnded,
		Missing: chunk.state == logMissing,
	}, nil
}

func (h *hosts) readLogChunk(ctx context.Context, request protocol.LogRequest) (logChunk, error) {
	process, err := h.shell.Start(ctx, request.Target, shell.Call{
		Script:      script("log.sh"),
		WithWorkDir: true,
		Args:        []string{request.AttemptID, strconv.FormatInt(request.Offset, 10), strconv.Itoa(request.LastLines)},
		ReadOnly:    true,
	})
	if err != nil {
		return logChunk{}, err
	}
	defer process.Close()

	// The status is "log OFFSET STATE".
	status, err := process.NextStatus()
	if err != nil {
		return logChunk{}, err
	}
	offset, err := strconv.ParseInt(status.Word(1), 10, 64)
	if err != nil || len(status) != 3 {
		return logChunk{}, failure.Permanent.Errorf("the host sent a damaged response about the log: %q", []string(status))
	}

	data, isComplete := process.ReadPayload(logPageSize)
	if !isComplete && len(data) == 0 {
		return logChunk{}, failure.Unreachable.Errorf("the log could not be read: %s", process.Stderr())
	}
	return logChunk{offset: offset, text: string(data), state: status.Word(2), isLast: isComplete}, nil
}

// maskableLength returns how much of the chunk can be shown. A secret must not be cut in two, because no mask would
// match either half.
func (c logChunk) maskableLength(masks mask.Masks) int {
	switch {
	case !c.isLast:
		return masks.PageEnd(c.text)
	case c.state == logRunning && len(masks) > 0:
		// The script may be in the middle of a line.
		return strings.LastIndexByte(c.text, '\n') + 1
	default:
		return len(c.text)
	}
}
