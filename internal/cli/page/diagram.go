package page

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// The diagram's measures, in pixels. page.html repeats the size of a box.
const (
	boxWidth  = 170
	boxHeight = 46
	columnGap = 56
	rowGap    = 14
	// margin leaves room for the outer half of a box's border.
	margin = 1
)

// maxNameLength is how much of a task's name fits in a box.
const maxNameLength = 20

// Diagram has one box for each task, however many servers run it.
type Diagram struct {
	Width  int
	Height int
	Boxes  []Box
	Arrows []Arrow
}

// Box is a task.
type Box struct {
	Task      string
	ShortName string
	// State is the worst state that the task has on any server.
	State ledger.State
	// Servers counts the servers that run the task, and Completed those on which it is completed.
	Servers   int
	Completed int
	X, Y      int
}

// Arrow leads from a task to one that depends on it.
type Arrow struct {
	// Path is SVG path data.
	Path           string
	CrossesServers bool
}

// dependency connects two boxes, by their indexes.
type dependency struct {
	from, to       int
	crossesServers bool
}

// newDiagram takes a ledger for each server of the desired state.
func newDiagram(applied *desired.Cluster, ledgers []ledger.Ledger) Diagram {
	var d Diagram
	for _, instance := range applied.TaskInstances() {
		name := applied.TaskAt(instance).Name
		d.countTask(name, ledgers[instance.Server].Entry(name).State)
	}

	dependencies := d.findDependencies(applied)
	d.placeBoxes(assignColumns(len(d.Boxes), dependencies))
	for _, dep := range dependencies {
		path := arrowPath(d.Boxes[dep.from], d.Boxes[dep.to])
		d.Arrows = append(d.Arrows, Arrow{Path: path, CrossesServers: dep.crossesServers})
	}
	return d
}

// indexOf returns the index of a task's box, or -1.
func (d *Diagram) indexOf(task string) int {
	return slices.IndexFunc(d.Boxes, func(box Box) bool { return box.Task == task })
}

// countTask adds a task's state on one server to the task's box.
func (d *Diagram) countTask(task string, state ledger.State) {
	index := d.indexOf(task)
	if index < 0 {
		index = len(d.Boxes)
		d.Boxes = append(d.Boxes, Box{Task: task, ShortName: text.Line(task, maxNameLength), State: ledger.Completed})
	}

	box := &d.Boxes[index]
	box.Servers++
	if state == ledger.Completed {
		box.Completed++
	}
	if severity(state) > severity(box.State) {
		box.State = state
	}
}

func severity(state ledger.State) int {
	bestFirst := []ledger.State{
		ledger.Completed, ledger.Pending, ledger.Running, ledger.Blocked, ledger.Unknown, ledger.Failed,
	}
	return slices.Index(bestFirst, state)
}

// findDependencies returns each dependency between two boxes once.
func (d *Diagram) findDependencies(applied *desired.Cluster) []dependency {
	var dependencies []dependency
	add := func(from, to string, crossesServers bool) {
		dep := dependency{from: d.indexOf(from), to: d.indexOf(to), crossesServers: crossesServers}
		connectsTwoBoxes := dep.from >= 0 && dep.to >= 0 && dep.from != dep.to
		if connectsTwoBoxes && !slices.Contains(dependencies, dep) {
			dependencies = append(dependencies, dep)
		}
	}

	for _, task := range applied.Tasks {
		for _, name := range task.After {
			add(name, task.Name, false)
		}
		for _, barrier := range task.Awaits {
			add(applied.Barriers[barrier].Task, task.Name, true)
		}
	}
	return dependencies
}

// assignColumns puts each box to the right of its dependencies. Tasks that wait for each other on different servers
// form a cycle here, so both the number of iterations and the number of columns are limited.
func assignColumns(boxCount int, dependencies []dependency) []int {
	columns := make([]int, boxCount)
	for range boxCount {
		for _, dep := range dependencies {
			column := max(columns[dep.to], columns[dep.from]+1)
			columns[dep.to] = min(column, boxCount-1)
		}
	}
	return columns
}

// placeBoxes stacks the boxes of each column, and sets the diagram's size.
func (d *Diagram) placeBoxes(columns []int) {
	boxesInColumn := map[int]int{}
	for i, column := range columns {
		box := &d.Boxes[i]
		box.X = margin + column*(boxWidth+columnGap)
		box.Y = margin + boxesInColumn[column]*(boxHeight+rowGap)
		boxesInColumn[column]++

		d.Width = max(d.Width, box.X+boxWidth+margin)
		d.Height = max(d.Height, box.Y+boxHeight+rowGap)
	}
}

// arrowPath connects two boxes. An arrow that passes other columns runs through the gap below its first box, where
// no box can hide it.
func arrowPath(from, to Box) string {
	startX := from.X + boxWidth
	startY := from.Y + boxHeight/2
	endY := to.Y + boxHeight/2
	if to.X == startX+columnGap {
		return fmt.Sprintf("M%d %d%s", startX, startY, curveAcrossGap(startX, startY, endY))
	}

	gapY := from.Y + boxHeight + rowGap/2
	lastGapX := to.X - columnGap
	intoGap := curveAcrossGap(startX, startY, gapY)
	outOfGap := curveAcrossGap(lastGapX, gapY, endY)
	return fmt.Sprintf("M%d %d%sH%d%s", startX, startY, intoGap, lastGapX, outOfGap)
}

// curveAcrossGap returns a Bézier curve that crosses the gap between two columns, starting at x.
func curveAcrossGap(x, fromY, toY int) string {
	middleX := x + columnGap/2
	return fmt.Sprintf("C%d %d %d %d %d %d", middleX, fromY, middleX, toY, x+columnGap, toY)
}
