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

// CloudPlace is what messages call the place of a mark in the cloud.
const CloudPlace = "the Hetzner project"

// keptMarks bounds a History.
const keptMarks = 100

// Mark is what a run leaves on hosts and in the cloud before it changes anything.
// It is a stored format: the run's start in Unix seconds, a dash, and the run's nonce.
type Mark string

// NewMark returns a run's mark.
func NewMark(started time.Time, nonce string) Mark {
	return Mark(fmt.Sprintf("%d-%s", started.Unix(), nonce))
}

// IsOf reports whether the run with this nonce has left the mark.
func (m Mark) IsOf(nonce string) bool { return nonce != "" && strings.HasSuffix(string(m), "-"+nonce) }

// Time returns when the mark's run started, in Unix seconds. It is 0 if the mark is damaged.
func (m Mark) Time() int64 {
	seconds, _, _ := strings.Cut(string(m), "-")
	parsed, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil {
		return 0
	}
	return parsed
}

// History has the marks of a state's latest changing runs, oldest first.
type History []Mark

// With returns the history with one more mark. Adding a mark twice changes nothing.
func (h History) With(mark Mark) History {
	if slices.Contains(h, mark) {
		return h
	}
	return append(slices.Clone(h[max(0, len(h)+1-keptMarks):]), mark)
}

// Latest returns the newest mark, which is empty if there is none.
func (h History) Latest() Mark {
	if len(h) == 0 {
		return ""
	}
	return h[len(h)-1]
}

// ForgottenUntil is the time up to which marks may have dropped out of the history, or 0 if none has.
func (h History) ForgottenUntil() int64 {
	if len(h) < keptMarks {
		return 0
	}
	return h[0].Time()
}

// Knows reports whether the mark is this state's own. A place with no mark is accepted, and so is one that no run
// has touched for as long as the history goes back.
func (h History) Knows(mark Mark) bool {
	return mark == "" || slices.Contains(h, mark) || mark.Time() > 0 && mark.Time() <= h.ForgottenUntil()
}

// Check returns why this state must change nothing, given the mark that a place has.
func (h History) Check(place string, mark Mark) error {
	if h.Knows(mark) {
		return nil
	}
	return Overtaken(place, mark)
}

// Overtaken is the error for a mark that this state does not know.
func Overtaken(place string, mark Mark) error {
	started := time.Unix(mark.Time(), 0).UTC().Format("2006-01-02 15:04:05 MST")
	return fmt.Errorf("another copy of the state has overtaken this one: %s has the mark of a run from %s that this state "+
		"does not know; restore a newer backup, or run slipway state recover", place, started)
}

// ForeignHost is the error for a folder on a host that another state has claimed.
func ForeignHost(dir, cluster, uid string) error {
	return fmt.Errorf("%s on the host belongs to a cluster %s with other state (UID %s); use that state or, if it is lost, "+
		"run slipway state recover; apply with --force would take the host over and run every task again", dir, cluster, uid)
}
