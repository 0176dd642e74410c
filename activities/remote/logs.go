package remote

import (
	"bytes"
	"context"
	"strconv"

	"github.com/slipway/slipway/internal/protocol"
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
		return page, protocol.Refused.Errorf("the host gave an answer that makes no sense: %q", words)
	}
	offset, err := strconv.ParseInt(words[1], 10, 64)
	if err != nil {
		return page, protocol.Refused.Wrap(err)
	}
	data, whole := c.rest(logPageSize)
	if !whole && len(data) == 0 {
		return page, protocol.Unreachable.Errorf("the log could not be read: %s", c.errors.String())
	}
	// A secret must not be cut in two, where neither half would be recognised.
	if end := bytes.LastIndexByte(data, '\n') + 1; len(masks) > 0 && (!whole && end > 0 || whole && words[2] == "running") {
		data = data[:end]
	}
	page = protocol.LogPage{Next: offset + int64(len(data)), More: !whole, Ended: words[2] == "ended", Missing: words[2] == "missing"}
	page.Text, err = request.Reader.Seal([]byte(masks.Apply(string(data))))
	return page, protocol.Refused.Wrap(err)
}
