package hcloudsim

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// begin starts an action after the server's earlier ones, and keeps the server locked until it ends.
// work is done at the end, unless a fault makes the action fail; so is undo, if it fails.
func (c *Cloud) begin(r request, s *server, command string, work func() error, undo func()) schema.Action {
	action := &schema.Action{
		ID: c.nextID(), Command: command, Status: "running", Started: time.Now().UTC(),
		Resources: []schema.ActionResourceReference{{ID: s.ID, Type: "server"}},
	}
	r.project.actions[action.ID] = action
	previous, done := s.lastAction, make(chan struct{})
	s.Locked, s.lastAction = true, done
	finish := func() {
		defer close(done)
		err := errors.New("injected fault")
		if r.fault.FailAction != command {
			err = work()
		}
		action.Status, action.Progress, action.Finished, s.Locked = "success", 100, new(time.Now().UTC()), s.lastAction != done
		if err != nil {
			action.Status, action.Error = "error", &schema.ActionError{Code: "action_failed", Message: err.Error()}
			undo()
		}
	}
	go func() {
		if previous != nil {
			<-previous
		}
		c.later(c.options.ActionTime, finish)
	}()
	return *action
}

func listActions(r request) reply {
	ids := r.URL.Query()["id"]
	if len(ids) == 0 {
		return refuse("deprecated_api_endpoint", "listing all actions has been removed; give their IDs")
	}
	found := []schema.Action{}
	for _, text := range ids {
		if id, _ := strconv.ParseInt(text, 10, 64); r.project.actions[id] != nil {
			found = append(found, *r.project.actions[id])
		}
	}
	return respond(http.StatusOK, schema.ActionListResponse{Actions: found})
}

func getAction(r request) reply {
	if action := r.project.actions[r.id()]; action != nil {
		return respond(http.StatusOK, schema.ActionGetResponse{Action: *action})
	}
	return refuse("not_found", "action not found")
}
