package ssh

import (
	"bytes"
	"context"
	"strconv"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// logPageSize keeps a page under Temporal's payload warning once it is sealed and encoded.
const logPageSize = 256 << 10

func (a *activities) readLog(ctx context.Context, request protocol.LogRequest) (page protocol.LogPage, err error) {
	args := []string{request.AttemptID, strconv.FormatInt(request.Offset, 10), strconv.Itoa(request.LastLines)}
	masks, err := a.serverMasks(ctx, request.Cluster, request.Server)
	if err != nil {
		return page, err
	}
	c, err := a.shell.invoke(ctx, request.Target, invocation{script: "log.sh", inDir: true, args: args})
	if err != nil {
		return page, err
	}
	defer c.close()
	words, err := c.answer()
	if err != nil {
		return page, err
	}
	if len(words) != 3 {
		return page, failure.Permanent.Errorf("the host gave an answer that makes no sense: %q", words)
	}
	offset, err := strconv.ParseInt(words[1], 10, 64)
	if err != nil {
		return page, failure.Permanent.Wrap(err)
	}
	data, whole := c.rest(logPageSize)
	if !whole && len(data) == 0 {
		return page, failure.Unreachable.Errorf("the log could not be read: %s", c.errors.String())
	}
	// A secret must not be cut in two, where neither half would be recognised.
	end, shown := len(data), string(data)
	switch {
	case !whole:
		end = masks.PageEnd(shown)
	case words[2] == "running" && len(masks) > 0:
		end = bytes.LastIndexByte(data, '\n') + 1
	}
	shown = masks.Apply(shown[:end])
	// A whole page of secrets and escapes has no place to cut, and nothing to read.
	if end == 0 && len(data) == logPageSize {
		return page, failure.Permanent.Errorf("the log has a line that cannot be masked; read it on the host, or use --tail")
	}
	page = protocol.LogPage{Next: offset + int64(end), More: !whole, Ended: words[2] == "ended", Missing: words[2] == "missing"}
	page.Text, err = request.Reader.Seal([]byte(shown))
	return page, failure.Permanent.Wrap(err)
}
