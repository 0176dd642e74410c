package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Problem is one fault in a user's file.
type Problem struct {
	Position
	Message string `json:"message"`
}

func (p Problem) String() string { return p.Position.String() + ": " + p.Message }

// Problems collects faults so that all of them are reported at once. It is an error.
type Problems struct {
	list []Problem
	seen map[Problem]bool
}

// Add records a fault. The same fault in the same place counts once.
func (p *Problems) Add(at Position, format string, args ...any) {
	problem := Problem{Position: at, Message: fmt.Sprintf(format, args...)}
	if p.seen[problem] {
		return
	}
	if p.seen == nil {
		p.seen = map[Problem]bool{}
	}
	p.seen[problem] = true
	p.list = append(p.list, problem)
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
