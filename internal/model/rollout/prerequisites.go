package rollout

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// slot is a step on a server. A negative step stands for getting the machine ready.
type slot struct{ server, step int }

// walk follows dependencies from server to server.
type walk struct {
	servers  []Server
	verdicts dag.BarrierResults
	// feeders has, by barrier, what it counts and has yet to start.
	feeders map[int][]slot
	seen    map[slot]bool
	passed  dag.Set
	found   []int
}

// prerequisites returns the servers that wait for a turn, and that hold up the failed steps of the given ones.
// Where no failed step is left to run, every step counts.
func prerequisites(servers []Server, verdicts dag.BarrierResults, of []int) []int {
	if len(of) == 0 {
		return nil
	}
	w := &walk{servers: servers, verdicts: verdicts, feeders: feeders(servers), seen: map[slot]bool{}}
	for _, i := range of {
		server := servers[i]
		if !server.Prepared {
			w.visit(slot{i, -1})
			continue
		}
		open := slices.DeleteFunc(slices.Clone(server.FailedSteps), func(step int) bool { return server.Statuses[step].IsFinal() })
		for step, status := range server.Statuses {
			if !status.IsFinal() && (len(open) == 0 || slices.Contains(open, step)) {
				w.visit(slot{i, step})
			}
		}
	}
	slices.Sort(w.found)
	return slices.Compact(w.found)
}

func feeders(servers []Server) map[int][]slot {
	byBarrier := map[int][]slot{}
	for i, server := range servers {
		for _, barrier := range server.AddressFeeds {
			byBarrier[barrier] = append(byBarrier[barrier], slot{i, -1})
		}
		for step, status := range server.Statuses {
			if status != dag.Waiting {
				continue
			}
			for _, barrier := range server.Steps[step].ReportsTo {
				byBarrier[barrier] = append(byBarrier[barrier], slot{i, step})
			}
		}
	}
	return byBarrier
}

// need takes something on another server that has to happen first.
func (w *walk) need(at slot) {
	if w.servers[at.server].WantsTurn {
		w.found = append(w.found, at.server)
	}
	w.visit(slot{at.server, -1})
	w.visit(at)
}

func (w *walk) visit(at slot) {
	if w.seen[at] {
		return
	}
	w.seen[at] = true
	server := w.servers[at.server]
	if at.step < 0 {
		w.visitGateways(server)
		return
	}
	for _, after := range server.Steps[at.step].After {
		w.visit(slot{at.server, after})
	}
	for _, barrier := range server.Steps[at.step].Awaits {
		_, decided := w.verdicts.Find(barrier)
		if decided || !w.passed.Add(barrier) {
			continue
		}
		for _, feeder := range w.feeders[barrier] {
			w.need(feeder)
		}
	}
}

func (w *walk) visitGateways(server Server) {
	if server.Prepared {
		return
	}
	for _, name := range server.Gateways {
		i := slices.IndexFunc(w.servers, func(other Server) bool { return other.Name == name })
		if i >= 0 && !w.servers[i].Prepared {
			w.need(slot{i, -1})
		}
	}
}
