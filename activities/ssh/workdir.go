package ssh

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// WorkDirs reads work directories on hosts, and leaves marks there, for the activities of other packages.
type WorkDirs struct{ shell shell.Shell }

// NewWorkDirs returns a WorkDirs with connections of its own.
func NewWorkDirs(keys sshconn.Keyring) WorkDirs {
	return WorkDirs{shell: shell.Shell{Pool: sshconn.NewPool(keys)}}
}

// Disconnect makes the next call for a host log in again.
func (w WorkDirs) Disconnect(target sshtarget.Target) { w.shell.Pool.Disconnect(target) }

// Read changes nothing. A host that takes longer than the timeout is Unreachable.
func (w WorkDirs) Read(ctx context.Context, target sshtarget.Target, timeout time.Duration) (WorkDirState, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	state, err := readWorkDir(ctx, w.shell, target)
	if err != nil && ctx.Err() != nil {
		return state, timeoutError(target, timeout)
	}
	return state, err
}

func timeoutError(target sshtarget.Target, timeout time.Duration) error {
	return failure.Unreachable.Errorf("%s gave no answer within %s", target.Address, timeout)
}

// WriteStateMark leaves the newest mark of the history in a work directory that the cluster owns. If the host has a
// mark that is not in the history, it writes nothing and returns that mark.
func (w WorkDirs) WriteStateMark(
	ctx context.Context, target sshtarget.Target, uid string, history ownership.MarkHistory,
) (unknown ownership.Mark, err error) {
	// OpenAttempt is set because only the server's own workflow can know that there is none.
	request := protocol.ConnectRequest{Target: target, UID: uid, Claim: protocol.ClaimNever, OpenAttempt: true}
	_, unknown, err = claimWorkDir(ctx, w.shell, request, stateMarks{own: history.Latest(), known: history})
	return unknown, err
}

// stateMarks says which marks a host may have, and which one to leave there. See package ownership.
type stateMarks struct {
	// own is empty if the host's mark is only to be checked.
	own   ownership.Mark
	known ownership.MarkHistory
	// acceptsAny switches the check off.
	acceptsAny bool
}

// args returns the values that state_mark.sh needs.
func (m stateMarks) args() []string {
	if m.acceptsAny {
		return []string{string(m.own), "any", "0"}
	}
	known := make([]string, len(m.known))
	for i, mark := range m.known {
		known[i] = string(mark)
	}
	return []string{string(m.own), strings.Join(known, " "), strconv.FormatInt(m.known.TrimmedUntil(), 10)}
}

// claimWorkDir runs connect.sh. If the host has a mark that the state does not know, it returns only that.
func claimWorkDir(
	ctx context.Context, sh shell.Shell, request protocol.ConnectRequest, marks stateMarks,
) (result protocol.ConnectResult, unknown ownership.Mark, err error) {
	args := []string{request.UID, string(request.Claim), request.FormerDir, strconv.FormatBool(request.OpenAttempt)}
	response, err := sh.Run(ctx, request.Target, shell.Call{
		Script:      script("connect.sh"),
		WithWorkDir: true,
		Args:        append(args, marks.args()...),
	})
	if err != nil {
		return protocol.ConnectResult{}, "", err
	}

	if response.Status.Kind() == statusOvertaken {
		return protocol.ConnectResult{}, ownership.Mark(response.Status.Detail()), nil
	}
	connected := protocol.ConnectResult{HostKey: response.HostKey, UID: response.Status.Detail()}
	if len(response.BastionKeys) > 0 {
		connected.BastionKey = response.BastionKeys[0]
		connected.OuterBastionKeys = response.BastionKeys[1:]
	}
	return connected, "", nil
}

func overtakenError(found ownership.Mark) error {
	return failure.Permanent.Wrap(ownership.OvertakenError("the host", found))
}
