package ownership

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The labels of the placement group that holds a state mark in the Hetzner project. They are a stored format.
const (
	LabelMark = "slipway/mark"
	// LabelMarkSerial numbers the marks. The number is also in the group's name, so if two runs try to follow the same
	// mark, Hetzner rejects the second for its name.
	LabelMarkSerial = "slipway/mark-serial"
)

// HetznerPlace is how messages name the place of a mark that is in the Hetzner project, and not on a host.
const HetznerPlace = "the Hetzner project"

// maxMarks limits the length of a MarkHistory.
const maxMarks = 100

// Mark is what a run writes to the hosts and to the Hetzner project before it changes anything. A state that finds a
// mark which is not in its own history has been overtaken by another copy of itself.
//
// It is a stored format: the run's start in Unix seconds, a dash, and the run's nonce.
type Mark string

// NewMark returns the mark of a run.
func NewMark(started time.Time, nonce string) Mark {
	return Mark(fmt.Sprintf("%d-%s", started.Unix(), nonce))
}

// IsFromRun reports whether the run with this nonce has written the mark.
func (m Mark) IsFromRun(nonce string) bool {
	return nonce != "" && strings.HasSuffix(string(m), "-"+nonce)
}

// UnixTime returns when the mark's run started, in Unix seconds. It returns 0 for a damaged mark.
func (m Mark) UnixTime() int64 {
	digits, _, _ := strings.Cut(string(m), "-")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0
	}
	return seconds
}

// MarkHistory has the marks of a state's most recent runs that changed something, oldest first.
type MarkHistory []Mark

// With returns the history with one more mark, and without the oldest if it is full. Adding a mark twice changes
// nothing.
func (h MarkHistory) With(mark Mark) MarkHistory {
	if slices.Contains(h, mark) {
		return h
	}
	firstKept := max(0, len(h)+1-maxMarks)
	return append(slices.Clone(h[firstKept:]), mark)
}

// Latest returns the newest mark, or "" if there is none.
func (h MarkHistory) Latest() Mark {
	if len(h) == 0 {
		return ""
	}
	return h[len(h)-1]
}

// TrimmedUntil returns the Unix time up to which marks may have been dropped from the history, or 0 if none have.
func (h MarkHistory) TrimmedUntil() int64 {
	if len(h) < maxMarks {
		return 0
	}
	return h[0].UnixTime()
}

// Accepts reports whether a mark that was found somewhere may be this state's own. It accepts a place without a mark.
// It also accepts a mark from before the history's start, since a host may have been left out of that many runs.
func (h MarkHistory) Accepts(mark Mark) bool {
	if mark == "" || slices.Contains(h, mark) {
		return true
	}
	started := mark.UnixTime()
	return started > 0 && started <= h.TrimmedUntil()
}

// Check returns an OvertakenError unless the history accepts the mark that was found in a place.
func (h MarkHistory) Check(place string, mark Mark) error {
	if h.Accepts(mark) {
		return nil
	}
	return OvertakenError(place, mark)
}

// OvertakenError returns the error for a mark that this state does not know. place is a host's name, or HetznerPlace.
func OvertakenError(place string, mark Mark) error {
	started := time.Unix(mark.UnixTime(), 0).UTC().Format("2006-01-02 15:04:05 MST")
	return fmt.Errorf("another copy of the state has overtaken this one: "+
		"%s has the mark of a run from %s that this state does not know; "+
		"restore a newer backup, or run slipway state recover", place, started)
}

// ForeignHostError returns the error for a directory on a host that a state with another UID has claimed.
func ForeignHostError(dir, clusterName, uid string) error {
	return fmt.Errorf("%s on the host belongs to a cluster %s with other state (UID %s); "+
		"use that state or, if it is lost, run slipway state recover; "+
		"apply with --force would take the host over and run every task again", dir, clusterName, uid)
}
