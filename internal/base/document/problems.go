package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Limits on what is reported. Nobody reads more, and a hint for each of a million faults would take minutes.
const (
	maxProblems     = 100
	maxMessageBytes = 4 << 10
)

// Problem is one fault in a user's file.
type Problem struct {
	Position
	Message string `json:"message"`
}

func (p Problem) String() string { return p.Position.String() + ": " + p.Message }

// Problems collects faults so that they are reported at once, up to a limit. It is an error.
type Problems struct {
	list []Problem
	seen map[Problem]bool
	// overflowed is true once a fault has been left out.
	overflowed bool
	// decodedBytes is the memory that decoding has taken, and exhausted is true once that was too much.
	decodedBytes int
	exhausted    bool
}

// Add records a fault. The same fault in the same place counts once.
func (p *Problems) Add(at Position, format string, args ...any) {
	if p.IsFull() {
		return
	}
	problem := Problem{Position: at, Message: shorten(fmt.Sprintf(format, args...))}
	if p.seen[problem] {
		return
	}
	if len(p.list) == maxProblems {
		p.overflowed = true
		return
	}
	if p.seen == nil {
		p.seen = map[Problem]bool{}
	}
	p.seen[problem] = true
	p.list = append(p.list, problem)
}

// shorten cuts out the middle, where a long value is quoted. The cause and the cure are at the ends.
func shorten(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	const kept = 200
	return strings.ToValidUTF8(message[:kept]+"…"+message[len(message)-kept:], "")
}

// IsFull reports whether further faults are left out, so that there is no use in looking for them.
func (p *Problems) IsFull() bool { return p.overflowed || p.exhausted }

// Summary says how many faults there are.
func (p *Problems) Summary() string {
	if p.overflowed {
		return fmt.Sprintf("found more than %d problems; mend these to see the rest", maxProblems)
	}
	return "found " + text.Count(len(p.list), "problem")
}

// List returns the faults by file, line and column.
func (p *Problems) List() []Problem {
	return slices.SortedStableFunc(slices.Values(p.list), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// Err returns the problems as an error, or nil if there are none.
func (p *Problems) Err() error {
	if len(p.list) == 0 {
		return nil
	}
	return p
}

func (p *Problems) Error() string {
	lines := make([]string, 0, len(p.list))
	for _, problem := range p.List() {
		lines = append(lines, problem.String())
	}
	return strings.Join(lines, "\n")
}
