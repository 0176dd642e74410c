package hcloudsim

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// job is what an action does.
type job struct {
	command string
	// on are the resources that it locks, and also those that it only names.
	on, also []schema.ActionResourceReference
	// time is how long it runs, if not Options.ActionTime.
	time time.Duration
	// work is done at the end, unless a fault makes the action fail; undo, if it fails. Either may be nil.
	work func() error
	undo func()
}

// codedError is the failure of an action that has a code of its own.
type codedError string

func (e codedError) Error() string { return string(e) }

func ref(kind string, id int64) []schema.ActionResourceReference {
	return []schema.ActionResourceReference{{ID: id, Type: kind}}
}

// surely is work that cannot fail.
func surely(do func()) func() error {
	return func() error {
		do()
		return nil
	}
}

func (p *project) busy(id int64) bool { return p.lastAction[id] != nil }

// begin starts an action after the earlier ones on its resources, and keeps those locked until it ends.
func (c *Cloud) begin(r request, j job) schema.Action {
	action := &schema.Action{ID: c.nextID(), Command: j.command, Status: "running", Started: time.Now().UTC(), Resources: append(j.also, j.on...)}
	r.project.actions[action.ID] = action
	done := make(chan struct{})
	var earlier []chan struct{}
	for _, resource := range j.on {
		if r.project.busy(resource.ID) {
			earlier = append(earlier, r.project.lastAction[resource.ID])
		}
		r.project.lastAction[resource.ID] = done
	}
	go func() {
		for _, other := range earlier {
			<-other
		}
		c.later(cmp.Or(j.time, c.options.ActionTime), func() {
			c.finish(r, j, action)
			for _, resource := range j.on {
				if r.project.lastAction[resource.ID] == done {
					delete(r.project.lastAction, resource.ID)
				}
			}
			close(done)
		})
	}()
	return *action
}

func (c *Cloud) finish(r request, j job, action *schema.Action) {
	var err error
	if r.fault.FailAction == j.command {
		err = errors.New("injected fault")
	} else if j.work != nil {
		err = j.work()
	}
	action.Status, action.Progress, action.Finished = "success", 100, new(time.Now().UTC())
	if err != nil {
		code, _ := errors.AsType[codedError](err)
		action.Status, action.Error = "error", &schema.ActionError{Code: string(cmp.Or(code, "action_failed")), Message: err.Error()}
		if j.undo != nil {
			j.undo()
		}
	}
	if err := errors.Join(r.project.wire(), r.project.refreshBalancers()); err != nil {
		c.violations = append(c.violations, "the site failed: "+err.Error())
	}
	if c.options.ActionRetention > 0 {
		c.later(c.options.ActionRetention, func() { delete(r.project.actions, action.ID) })
	}
}

// act answers with a new action.
func (c *Cloud) act(r request, j job) reply {
	return respond(http.StatusCreated, schema.ActionGetResponse{Action: c.begin(r, j)})
}

// withServer makes a job on something that is attached to a server lock that server too.
func (c *Cloud) withServer(j job, id int64) job {
	if c.options.LooseLocks {
		j.also = ref("server", id)
	} else {
		j.on = append(j.on, ref("server", id)...)
	}
	return j
}

// idle answers a request to undo what is not done.
func (c *Cloud) idle(r request, j job) reply {
	if c.options.RefuseIdleActions {
		return refuse("service_error", "there is nothing for "+j.command+" to do")
	}
	return c.act(r, j)
}

// protector returns the change_protection action of a kind.
func protector[T any](c *Cloud, kind string, protected func(*T) *bool) func(request, *T) reply {
	return withBody(func(r request, item *T, change schema.VolumeActionChangeProtectionRequest) reply {
		return c.act(r, job{command: "change_protection", on: ref(kind, r.id()), work: surely(func() {
			*protected(item) = *cmp.Or(change.Delete, protected(item))
		})})
	})
}

func listActions(r request) reply {
	ids := r.URL.Query()["id"]
	if len(ids) == 0 {
		return refuse("deprecated_api_endpoint", "listing all actions has been removed; give their IDs")
	}
	found := []schema.Action{}
	for _, text := range ids {
		id, _ := strconv.ParseInt(text, 10, 64)
		if r.project.actions[id] != nil {
			found = append(found, *r.project.actions[id])
		}
	}
	return respond(http.StatusOK, schema.ActionListResponse{Actions: found})
}

func listServerActions(r request, s *server) reply {
	var found []schema.Action
	for _, action := range byID(r.project.actions) {
		if slices.Contains(action.Resources, ref("server", s.ID)[0]) {
			found = append(found, *action)
		}
	}
	if r.URL.Query().Get("sort") == "id:desc" {
		slices.Reverse(found)
	}
	return page(r, "actions", found)
}

func getAction(r request) reply {
	action := r.project.actions[r.id()]
	if action != nil {
		return respond(http.StatusOK, schema.ActionGetResponse{Action: *action})
	}
	return notFound("action")
}
