package page

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// The diagram's measures, in pixels.
const (
	boxWidth, boxHeight = 170, 46
	gapX, gapY          = 56, 14
)

// Diagram has a box for each task, whatever the number of servers that run it.
type Diagram struct {
	Width, Height int
	Boxes         []Box
	Arrows        []Arrow
}

// Box is a task. State is the worst on any server.
type Box struct {
	Task, Short     string
	State           ledger.State
	Completed, Runs int
	X, Y            int
}

// Arrow leads from a dependency to its dependent.
type Arrow struct {
	Path string
	// Across is true for one between servers.
	Across bool
}

type dependency struct {
	from, to int
	across   bool
}

// NewDiagram takes a ledger for each of the plan's servers.
func NewDiagram(p *desired.Cluster, ledgers []ledger.Ledger) (d Diagram) {
	index, byHarm := map[string]int{}, []ledger.State{ledger.Completed, ledger.Pending, ledger.Running, ledger.Blocked, ledger.Unknown, ledger.Failed}
	for _, slot := range p.TaskInstances() {
		name := p.TaskAt(slot).Name
		if _, known := index[name]; !known {
			index[name], d.Boxes = len(d.Boxes), append(d.Boxes, Box{Task: name, Short: text.Line(name, 20), State: ledger.Completed})
		}
		box, state := &d.Boxes[index[name]], ledgers[slot.Server].Entry(name).State
		box.Runs++
		if state == ledger.Completed {
			box.Completed++
		} else if slices.Index(byHarm, state) > slices.Index(byHarm, box.State) {
			box.State = state
		}
	}
	dependencies := dependenciesOf(p, index)
	rows := map[int]int{}
	for i, column := range columns(len(d.Boxes), dependencies) {
		box := &d.Boxes[i]
		box.X, box.Y = 1+column*(boxWidth+gapX), 1+rows[column]*(boxHeight+gapY)
		rows[column]++
		d.Width, d.Height = max(d.Width, box.X+boxWidth+1), max(d.Height, box.Y+boxHeight+gapY)
	}
	for _, link := range dependencies {
		d.Arrows = append(d.Arrows, Arrow{Across: link.across, Path: route(d.Boxes[link.from], d.Boxes[link.to])})
	}
	return d
}

// route takes an arrow that passes other columns through the gap below its first box, where no box can hide it.
func route(from, to Box) string {
	curve := func(x, y, toY int) string {
		return fmt.Sprintf("C%d %d %[1]d %[3]d %d %[3]d", x+gapX/2, y, toY, x+gapX)
	}
	x, y, lane, end := from.X+boxWidth, from.Y+boxHeight/2, from.Y+boxHeight+gapY/2, to.Y+boxHeight/2
	if to.X == x+gapX {
		return fmt.Sprintf("M%d %d%s", x, y, curve(x, y, end))
	}
	return fmt.Sprintf("M%d %d%sH%d%s", x, y, curve(x, y, lane), to.X-gapX, curve(to.X-gapX, lane, end))
}

func dependenciesOf(p *desired.Cluster, index map[string]int) (links []dependency) {
	for _, task := range p.Tasks {
		add := func(name string, across bool) {
			from, exists := index[name]
			to, runs := index[task.Name]
			link := (dependency{from, to, across})
			if exists && runs && from != to && !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
		for _, name := range task.After {
			add(name, false)
		}
		for _, barrier := range task.Awaits {
			add(p.Barriers[barrier].Task, true)
		}
	}
	return links
}

// columns puts each box right of its dependencies. Tasks that wait for each other on different servers make a cycle here, so the passes are bounded.
func columns(count int, links []dependency) []int {
	column := make([]int, count)
	for range count {
		for _, link := range links {
			column[link.to] = min(max(column[link.to], column[link.from]+1), count-1)
		}
	}
	return column
}
