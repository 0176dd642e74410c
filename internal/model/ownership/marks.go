package ownership

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The labels of the placement group that carries a run's mark in the cloud. They are a stored format.
const (
	LabelMark = "slipway/mark"
	// LabelMarkSerial counts the marks. It is also in the name, so two runs that follow the same mark collide.
	LabelMarkSerial = "slipway/mark-serial"
)

// HetznerPlace is what messages call the place of a mark in the cloud.
const HetznerPlace = "the Hetzner project"

// keptMarks bounds a History.
const keptMarks = 100

// Mark is what a run leaves on hosts and in the cloud before it changes anything.
// It is a stored format: the run's start in Unix seconds, a dash, and the run's nonce.
type Mark string

// NewMark returns a run's mark.
func NewMark(started time.Time, nonce string) Mark {
	return Mark(fmt.Sprintf("%d-%s", started.Unix(), nonce))
}

// IsFromRun reports whether the run with this nonce has left the mark.
func (m Mark) IsFromRun(nonce string) bool {
	return nonce != "" && strings.HasSuffix(string(m), "-"+nonce)
}

// UnixTime returns when the mark's run started, in Unix seconds. It is 0 if the mark is damaged.
func (m Mark) UnixTime() int64 {
	seconds, _, _ := strings.Cut(string(m), "-")
	parsed, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil {
		return 0
	}
	return parsed
}

// MarkHistory has the marks of a state's latest changing runs, oldest first.
type MarkHistory []Mark

// With returns the history with one more mark. Adding a mark twice changes nothing.
func (h MarkHistory) With(mark Mark) MarkHistory {
	if slices.Contains(h, mark) {
		return h
	}
	return append(slices.Clone(h[max(0, len(h)+1-keptMarks):]), mark)
}

// Latest returns the newest mark, which is empty if there is none.
func (h MarkHistory) Latest() Mark {
	if len(h) == 0 {
		return ""
	}
	return h[len(h)-1]
}

// TrimmedUntil is the time up to which marks may have dropped out of the history, or 0 if none has.
func (h MarkHistory) TrimmedUntil() int64 {
	if len(h) < keptMarks {
		return 0
	}
	return h[0].UnixTime()
}

// Accepts reports whether the mark is this state's own. A place with no mark is accepted, and so is one that no run
// has touched for as long as the history goes back.
func (h MarkHistory) Accepts(mark Mark) bool {
	return mark == "" || slices.Contains(h, mark) || mark.UnixTime() > 0 && mark.UnixTime() <= h.TrimmedUntil()
}

// Check returns why this state must change nothing, given the mark that a place has.
func (h MarkHistory) Check(place string, mark Mark) error {
	if h.Accepts(mark) {
		return nil
	}
	return OvertakenError(place, mark)
}

// OvertakenError is the error for a mark that this state does not know.
func OvertakenError(place string, mark Mark) error {
	started := time.Unix(mark.UnixTime(), 0).UTC().Format("2006-01-02 15:04:05 MST")
	return fmt.Errorf("another copy of the state has overtaken this one: %s has the mark of a run from %s that this state "+
		"does not know; restore a newer backup, or run slipway state recover", place, started)
}

// ForeignHostError is the error for a folder on a host that another state has claimed.
func ForeignHostError(dir, cluster, uid string) error {
	return fmt.Errorf("%s on the host belongs to a cluster %s with other state (UID %s); use that state or, if it is lost, "+
		"run slipway state recover; apply with --force would take the host over and run every task again", dir, cluster, uid)
}
