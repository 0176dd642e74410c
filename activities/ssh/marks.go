package ssh

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// WorkDirs reads Slipway's folders on hosts, and leaves marks there, for other packages' activities.
type WorkDirs struct{ shell shell }

// NewWorkDirs returns one with its own connections.
func NewWorkDirs(keys sshconn.Keyring) WorkDirs { return WorkDirs{shell{pool: sshconn.NewPool(keys)}} }

// WorkDirState is what a host has in Slipway's folder, and the keys that it was reached with.
type WorkDirState struct {
	ledger.HostMarkers
	// Owner is the UID of the cluster that has claimed the folder.
	Owner               string
	Mark                ownership.Mark
	HostKey, BastionKey hostkey.Key
	// inputs goes by the names of the completion markers.
	inputs map[string]inputsFile
}

// Disconnect makes the next call for a host log in anew.
func (f WorkDirs) Disconnect(target protocol.Target) { f.shell.pool.Disconnect(target) }

// Read changes nothing. It gives up on a host that takes longer than the limit.
func (f WorkDirs) Read(ctx context.Context, target protocol.Target, limit time.Duration) (WorkDirState, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	folder, err := f.shell.readFolder(limited, target)
	if err != nil && limited.Err() != nil {
		err = failure.Unreachable.Errorf("%s gave no answer within %s", target.Address, limit)
	}
	return folder, err
}

// WriteStateMark leaves the newest of the history's marks in a folder of the cluster's, unless the host has one that is not in
// the history. It then returns that one.
func (f WorkDirs) WriteStateMark(ctx context.Context, target protocol.Target, uid string, history ownership.MarkHistory) (unknown ownership.Mark, err error) {
	// Only the server's own workflow knows that no attempt is open.
	contact := protocol.ConnectRequest{Target: target, UID: uid, Claim: protocol.ClaimNever, OpenAttempt: true}
	_, unknown, err = f.shell.reach(ctx, contact, markArguments(history.Latest(), history))
	return unknown, err
}

func (s shell) readFolder(ctx context.Context, target protocol.Target) (WorkDirState, error) {
	r, err := s.ask(ctx, target, invocation{script: "markers.sh", inDir: true})
	if err != nil {
		return WorkDirState{}, err
	}
	// The owner and the mark may be missing.
	words := slices.Concat(r.words, []string{"", ""})
	folder := WorkDirState{Owner: words[1], Mark: ownership.Mark(words[2]), HostKey: r.hostKey, BastionKey: r.bastionKey}
	folder.Claimed = words[0] == "claimed"
	listing, whole := strings.CutSuffix(string(r.rest), ".\n")
	if !whole && (folder.Claimed || listing != "") {
		return folder, failure.Unreachable.Errorf("the list of markers was cut short")
	}
	folder.inputs = map[string]inputsFile{}
	for line := range strings.Lines(listing) {
		// A marker that cannot be understood proves only that its task has started.
		words := strings.Fields(line)
		switch {
		case len(words) > 1 && words[0] == "/":
			file, valid := parseInputsFile(words[2:])
			if valid {
				folder.inputs[words[1]] = file
				folder.Inputs = append(folder.Inputs, ledger.MarkerInputs{Task: words[1], AttemptID: file.attempt})
			}
		case len(words) == 4 && words[1] == "v1":
			folder.Tasks = append(folder.Tasks, ledger.Marker{Task: words[0], Content: digest.Digest(words[3])})
		case len(words) > 0:
			folder.Tasks = append(folder.Tasks, ledger.Marker{Task: words[0]})
		}
	}
	return folder, nil
}

// reach claims a folder as told. It returns the host's mark if the state does not know it.
func (s shell) reach(ctx context.Context, contact protocol.ConnectRequest, marks []string) (protocol.ConnectResult, ownership.Mark, error) {
	args := append([]string{contact.UID, string(contact.Claim), contact.FormerDir, strconv.FormatBool(contact.OpenAttempt)}, marks...)
	r, err := s.ask(ctx, contact.Target, invocation{script: "reach.sh", inDir: true, args: args})
	if err != nil {
		return protocol.ConnectResult{}, "", err
	}
	said := strings.Join(r.words[1:], " ")
	if r.words[0] == "overtaken" {
		return protocol.ConnectResult{}, ownership.Mark(said), nil
	}
	return protocol.ConnectResult{HostKey: r.hostKey, BastionKey: r.bastionKey, UID: said}, "", nil
}

// markArguments are those that mark_run.sh needs. With no mark of its own, it only checks.
func markArguments(own ownership.Mark, history ownership.MarkHistory) []string {
	known := make([]string, len(history))
	for i, mark := range history {
		known[i] = string(mark)
	}
	return []string{string(own), strings.Join(known, " "), strconv.FormatInt(history.TrimmedUntil(), 10)}
}

// histories keeps the marks of the last run's cluster, which each of its servers would otherwise ask for again.
// A run adds its mark before any server starts.
type histories struct {
	mutex   sync.Mutex
	nonce   string
	history ownership.MarkHistory
}

// marksFor returns the arguments that check a host's mark, and leave the run's own if it has one.
func (a *activities) marksFor(ctx context.Context, contact protocol.ConnectRequest) ([]string, error) {
	if contact.Nonce == "" {
		return []string{"", "any", "0"}, nil
	}
	a.histories.mutex.Lock()
	defer a.histories.mutex.Unlock()
	if a.histories.nonce != contact.Nonce {
		state, err := entity.Cluster(ctx, a.client, contact.Cluster)
		if err != nil {
			return nil, err
		}
		a.histories.nonce, a.histories.history = contact.Nonce, state.Marks
	}
	history := a.histories.history
	own := history.Latest()
	if !own.IsFromRun(contact.Nonce) {
		own = ""
	}
	if contact.Recovers {
		return []string{string(own), "any", "0"}, nil
	}
	return markArguments(own, history), nil
}
