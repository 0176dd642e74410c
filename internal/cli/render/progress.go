package render

import (
	"fmt"
	"io"
	"time"

	"github.com/slipway/slipway/internal/store/watch"
)

// Progress shows a run while it goes on.
type Progress interface {
	// Show is called with each new view of the run.
	Show(view watch.View, now time.Time)
}

// NewPlainProgress returns a Progress that prints one line for each thing that happens. It suits pipes and CI logs.
func NewPlainProgress(out io.Writer) Progress {
	return plainProgress{out: out, log: newRunLog()}
}

type plainProgress struct {
	out io.Writer
	log *runLog
}

func (p plainProgress) Show(view watch.View, now time.Time) {
	for _, line := range p.log.newLines(view, now) {
		fmt.Fprintln(p.out, p.log.format(line))
	}
}
