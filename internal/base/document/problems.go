package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Limits on what is reported. Nobody reads more, and finding a suggestion for each of a million typos takes minutes.
const (
	maxProblems     = 100
	maxMessageBytes = 4 << 10
)

// Problem is one error in a user's file.
type Problem struct {
	Position
	Message string `json:"message"`
}

// String returns the problem as a compiler would print it.
func (p Problem) String() string { return p.Position.String() + ": " + p.Message }

// Problems collects the errors in a user's files, so that they are reported together. The zero value is ready to use.
type Problems struct {
	list []Problem
	seen map[Problem]bool
	// truncated is true once a problem has been dropped because there were too many.
	truncated bool
	// decodedBytes is the memory that Decode has taken so far, and outOfMemory is true once that was over the limit.
	decodedBytes int
	outOfMemory  bool
}

// Add records a problem. The same message at the same position counts once, so a mistake in a section that many
// servers inherit is reported once.
func (p *Problems) Add(at Position, format string, args ...any) {
	if p.IsFull() {
		return
	}
	problem := Problem{Position: at, Message: shorten(fmt.Sprintf(format, args...))}
	if p.seen[problem] {
		return
	}
	if len(p.list) == maxProblems {
		p.truncated = true
		return
	}

	if p.seen == nil {
		p.seen = map[Problem]bool{}
	}
	p.seen[problem] = true
	p.list = append(p.list, problem)
}

// shorten removes the middle of a long message, which is a quoted value. The cause and the advice are at the ends.
func shorten(message string) string {
	const keptBytes = 200
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:keptBytes]+"…"+message[len(message)-keptBytes:], "")
}

// IsFull reports whether further problems would be dropped, so that a caller can stop looking for them.
func (p *Problems) IsFull() bool { return p.truncated || p.outOfMemory }

// Len returns how many problems have been recorded.
func (p *Problems) Len() int { return len(p.list) }

// Summary says how many problems there are.
func (p *Problems) Summary() string {
	if p.truncated {
		return fmt.Sprintf("found more than %d problems; fix these to see the rest", maxProblems)
	}
	return "found " + text.Count(len(p.list), "problem")
}

// List returns the problems sorted by file, line and column.
func (p *Problems) List() []Problem {
	return slices.SortedStableFunc(slices.Values(p.list), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// Err returns p as an error, or nil if there are no problems.
func (p *Problems) Err() error {
	if len(p.list) == 0 {
		return nil
	}
	return p
}

// Error returns the sorted problems, one on each line.
func (p *Problems) Error() string {
	lines := make([]string, 0, len(p.list))
	for _, problem := range p.List() {
		lines = append(lines, problem.String())
	}
	return strings.Join(lines, "\n")
}
