package livetest

import (
	"path"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// timeline is a transcript, arranged by what its replies show. All its times are the test's own, and not Hetzner's.
type timeline struct {
	exchanges []exchange
	// actions is in the order in which they were first seen.
	actions []*observedAction
	// readings holds what each server has looked like, in order.
	readings map[int64][]reading
}

// exchange is a request with its decoded reply.
type exchange struct {
	Entry
	reply reply
}

// answer returns the error code, or "accepted".
func (e exchange) answer() string {
	switch {
	case e.Status == 0:
		return "no reply"
	case e.reply.Error.Code != "":
		return e.reply.Error.Code
	}
	return "accepted"
}

// observedAction is the last state of an action, with the bounds of the time in which it ran.
type observedAction struct {
	schema.Action
	// origin is the request that started it.
	origin exchange
	// The action was certainly running from origin.Ended until runningAt, and had certainly ended at endedAt.
	runningAt, endedAt time.Time
}

func (a *observedAction) hasSucceeded() bool { return a.Status == string(hcloud.ActionStatusSuccess) }

type reading struct {
	schema.Server
	began, ended time.Time
}

func newTimeline(entries []Entry) timeline {
	t := timeline{readings: map[int64][]reading{}}
	byID := map[int64]*observedAction{}
	for _, entry := range entries {
		e := exchange{Entry: entry, reply: entry.decodeReply()}
		t.exchanges = append(t.exchanges, e)
		for _, server := range e.reply.Servers {
			t.readings[server.ID] = append(t.readings[server.ID], reading{Server: server, began: e.Began, ended: e.Ended})
		}
		for _, action := range e.reply.Actions {
			if byID[action.ID] == nil {
				byID[action.ID] = &observedAction{origin: e}
				t.actions = append(t.actions, byID[action.ID])
			}
			byID[action.ID].update(action, entry)
		}
	}
	return t
}

func (a *observedAction) update(action schema.Action, seen Entry) {
	switch {
	case !a.endedAt.IsZero():
		return
	case action.Status == string(hcloud.ActionStatusRunning):
		a.runningAt = seen.Began
	default:
		a.endedAt = seen.Ended
	}
	a.Action = action
}

// calls returns a client's requests that match a pattern, such as "DELETE /servers/*". Any client matches "*".
func (t timeline) calls(client, pattern string) (found []exchange) {
	for _, e := range t.exchanges {
		isMatch, _ := path.Match(pattern, e.Call) // The patterns are constants.
		if isMatch && (client == "*" || e.Client == client) {
			found = append(found, e)
		}
	}
	return found
}

func (t timeline) actionsNamed(commands ...string) []*observedAction {
	return slices.DeleteFunc(slices.Clone(t.actions), func(a *observedAction) bool {
		return !slices.Contains(commands, a.Command)
	})
}

// readingsDuring returns the readings of an action's server that were certainly made while the action ran.
func (t timeline) readingsDuring(a *observedAction) (found []reading) {
	for _, r := range t.readings[resourceOf(a.Action, "server")] {
		if r.began.After(a.origin.Ended) && r.ended.Before(a.runningAt) {
			found = append(found, r)
		}
	}
	return found
}

// readingAfter returns the first reading of an action's server after the action has ended. There is none if a later
// request may have changed the server by then.
func (t timeline) readingAfter(a *observedAction) (reading, bool) {
	server := resourceOf(a.Action, "server")
	readings := t.readings[server]
	i := slices.IndexFunc(readings, func(r reading) bool { return r.began.After(a.endedAt) })
	if i < 0 {
		return reading{}, false
	}
	isOvertaken := slices.ContainsFunc(t.actions, func(later *observedAction) bool {
		began := later.origin.Began
		isSameServer := resourceOf(later.Action, "server") == server
		return isSameServer && began.After(a.origin.Ended) && began.Before(readings[i].ended)
	})
	return readings[i], !isOvertaken
}
