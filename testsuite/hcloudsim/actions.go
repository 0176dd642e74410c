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

// actionSpec describes an asynchronous action of the API.
type actionSpec struct {
	command string
	// locks lists the resources that are locked while the action runs.
	locks []schema.ActionResourceReference
	// related lists the resources that the action names but does not lock.
	related []schema.ActionResourceReference
	// after, if set, is the ID of the only action that this one waits for. By default it waits for all that lock any of
	// its resources.
	after int64
	// duration is how long the action runs. It defaults to Options.ActionTime.
	duration time.Duration
	// halfway runs in the middle of the duration, unless the action has ended by then. It may be nil.
	halfway func()
	// work runs when the action ends, unless an injected fault makes the action fail. It may be nil.
	work func() error
	// undo runs if the action fails. It may be nil.
	undo func()
}

// pendingAction is an action that has not ended.
type pendingAction struct {
	locks []schema.ActionResourceReference
	// done is closed when the action ends.
	done chan struct{}
}

func (a pendingAction) holds(id int64) bool {
	return slices.ContainsFunc(a.locks, func(lock schema.ActionResourceReference) bool { return lock.ID == id })
}

// codedError fails an action with a specific error code, in place of action_failed.
type codedError string

func (e codedError) Error() string { return string(e) }

// actionError fails an action with both a code and a message.
type actionError schema.ActionError

func (e actionError) Error() string { return e.Message }

func ref(kind string, id int64) []schema.ActionResourceReference {
	return []schema.ActionResourceReference{{ID: id, Type: kind}}
}

// noError adapts a function that cannot fail to the type of actionSpec.work.
func noError(do func()) func() error {
	return func() error {
		do()
		return nil
	}
}

// busy reports whether an action locks a resource.
func (p *project) busy(id int64) bool {
	for _, action := range p.pending {
		if action.holds(id) {
			return true
		}
	}
	return false
}

// prerequisites returns the channels that must be closed before a new action begins to run.
func (p *project) prerequisites(j actionSpec) (waits []chan struct{}) {
	for id, other := range p.pending {
		sharesLock := slices.ContainsFunc(j.locks, func(lock schema.ActionResourceReference) bool {
			return other.holds(lock.ID)
		})
		if id == j.after || j.after == 0 && sharesLock {
			waits = append(waits, other.done)
		}
	}
	return waits
}

// startAction queues an action behind its prerequisites, and keeps its resources locked until it ends.
func (c *Cloud) startAction(r request, j actionSpec) schema.Action {
	p := r.project
	action := &schema.Action{
		ID:        c.nextID(),
		Command:   j.command,
		Status:    "running",
		Started:   time.Now().UTC(),
		Resources: slices.Concat(j.related, j.locks),
	}
	p.actions[action.ID] = action

	waits := p.prerequisites(j)
	if r.fault.HoldAction == j.command {
		waits = append(waits, c.faultsCleared)
	}
	duration := cmp.Or(j.duration, c.options.ActionTime)
	if r.fault.LagAction == j.command {
		duration += time.Duration(r.fault.LagMillis) * time.Millisecond
	}
	done := make(chan struct{})
	p.pending[action.ID] = pendingAction{locks: j.locks, done: done}

	go func() {
		for _, other := range waits {
			<-other
		}
		c.afterDelay(duration/2, func() {
			if j.halfway != nil && action.Finished == nil {
				j.halfway()
			}
		})
		c.afterDelay(duration, func() {
			delete(p.pending, action.ID)
			c.finishAction(r, j, action)
			close(done)
		})
	}()
	return *action
}

func describeActionError(err error) *schema.ActionError {
	if full, isFull := errors.AsType[actionError](err); isFull {
		return new(schema.ActionError(full))
	}
	code, _ := errors.AsType[codedError](err)
	return &schema.ActionError{Code: string(cmp.Or(code, "action_failed")), Message: err.Error()}
}

func (c *Cloud) finishAction(r request, j actionSpec, action *schema.Action) {
	var err error
	if r.fault.FailAction == j.command {
		err = actionError{Code: cmp.Or(r.fault.ActionCode, "action_failed"), Message: r.fault.message()}
	} else if j.work != nil {
		err = j.work()
	}

	action.Status = "success"
	action.Progress = 100
	action.Finished = new(time.Now().UTC())
	if err != nil {
		action.Status = "error"
		action.Error = describeActionError(err)
		if j.undo != nil {
			j.undo()
		}
	}

	c.refreshMachines(r.project)
	if c.options.ActionRetention > 0 {
		c.afterDelay(c.options.ActionRetention, func() { delete(r.project.actions, action.ID) })
	}
}

// refreshMachines passes the project's state on to its machines and load balancers.
func (c *Cloud) refreshMachines(p *project) {
	if err := errors.Join(p.connectMachines(), p.refreshBalancers()); err != nil {
		c.violations = append(c.violations, "the machine provider failed: "+err.Error())
	}
}

// respondAction starts an action and responds with it.
func (c *Cloud) respondAction(r request, j actionSpec) response {
	return respond(http.StatusCreated, schema.ActionGetResponse{Action: c.startAction(r, j)})
}

// withServer adds the server that a volume or a floating IP is attached to. The action locks that server too, unless
// Options.LooseLocks is set.
func (c *Cloud) withServer(j actionSpec, id int64) actionSpec {
	if c.options.LooseLocks {
		j.related = ref("server", id)
	} else {
		j.locks = append(j.locks, ref("server", id)...)
	}
	return j
}

// respondNoOp handles a request that has nothing to do, such as detaching a volume that is not attached.
func (c *Cloud) respondNoOp(r request, j actionSpec) response {
	if c.options.RefuseIdleActions {
		return refuse("service_error", "there is nothing for "+j.command+" to do")
	}
	return c.respondAction(r, j)
}

// protectionHandler returns the handler of change_protection for a kind of resource.
func protectionHandler[T any](c *Cloud, kind string, protected func(*T) *bool) func(request, *T) response {
	return withBody(func(r request, item *T, change schema.VolumeActionChangeProtectionRequest) response {
		return c.respondAction(r, actionSpec{
			command: "change_protection",
			locks:   ref(kind, r.id()),
			work: noError(func() {
				*protected(item) = *cmp.Or(change.Delete, protected(item))
			}),
		})
	})
}

func listActions(r request) response {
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

func listServerActions(r request, s *server) response {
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

func getAction(r request) response {
	action := r.project.actions[r.id()]
	if action == nil {
		return notFound("action")
	}
	return respond(http.StatusOK, schema.ActionGetResponse{Action: *action})
}
