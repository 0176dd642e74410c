package hcloudsim

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// kind implements the routes that all resources with a name and labels share.
// T is the stored type, and V is the type in responses.
type kind[T, V any] struct {
	// name is the JSON key of a single resource. The key of a list and the URL path add an "s" to it.
	name      string
	stored    func(*project) map[int64]*T
	metadata  func(*T) (name *string, labels *map[string]string)
	view      func(*project, *T) V
	validName func(string) bool
	// matches applies the list's filters other than name and label_selector. It may be nil.
	matches func(request, *T) bool
	// busyCode is the error code while an action runs, if that is not "locked". If it is set, updates are refused too.
	busyCode string
	// preconditions holds, for some actions, a check of the resource's state that comes before the check for locks.
	preconditions map[string]func(request, *T) response
	// sharedNames allows several resources to have the same name.
	sharedNames bool
}

type handlers map[string]func(request) response

// serve adds the routes of a kind. Deletion and the actions are refused while another action runs on the resource.
func (k kind[T, V]) serve(
	routes handlers,
	create func(request) response,
	remove func(request, *T) response,
	actions map[string]func(request, *T) response,
) {
	path := "/v1/" + k.name + "s"
	routes["GET "+path] = k.list
	routes["POST "+path] = create
	routes["GET "+path+"/{id}"] = k.on(k.get)
	routes["PUT "+path+"/{id}"] = k.on(withBody(k.update))
	routes["DELETE "+path+"/{id}"] = k.onIdle(remove)
	for verb, handle := range actions {
		routes["POST "+path+"/{id}/actions/"+verb] = k.onReady(verb, handle)
	}
}

// onReady is like onIdle, but checks the action's precondition first. That order is the harder one for a client that
// repeats a request, since it gets an error that looks final.
func (k kind[T, V]) onReady(verb string, handle func(request, *T) response) func(request) response {
	return k.on(func(r request, item *T) response {
		if precondition, found := k.preconditions[verb]; found {
			refusal := precondition(r, item)
			if refusal.refused() {
				return refusal
			}
		}
		return k.onIdle(handle)(r)
	})
}

func (k kind[T, V]) on(handle func(request, *T) response) func(request) response {
	return func(r request) response {
		item := k.stored(r.project)[r.id()]
		if item != nil {
			return handle(r, item)
		}
		return notFound(k.name)
	}
}

func (k kind[T, V]) onIdle(handle func(request, *T) response) func(request) response {
	return k.on(func(r request, item *T) response {
		switch {
		case !r.project.busy(r.id()):
			return handle(r, item)
		case k.busyCode != "":
			return refuse(k.busyCode, "the "+k.name+" is being changed")
		}
		return locked(k.name)
	})
}

func (k kind[T, V]) list(r request) response {
	var found []V
	for _, item := range byID(k.stored(r.project)) {
		name, labels := k.metadata(item)
		if r.has("name", *name) && r.selects(*labels) && (k.matches == nil || k.matches(r, item)) {
			found = append(found, k.view(r.project, item))
		}
	}
	return page(r, k.name+"s", found)
}

func (k kind[T, V]) get(r request, item *T) response {
	return respond(http.StatusOK, map[string]V{k.name: k.view(r.project, item)})
}

// created responds with a new resource, and the given fields beside it.
func (k kind[T, V]) created(r request, item *T, beside ...field) response {
	return object(http.StatusCreated, append(beside, fieldOf(k.name, k.view(r.project, item)))...)
}

type metadataUpdate struct {
	Name   *string           `json:"name"`
	Labels map[string]string `json:"labels"`
}

func (k kind[T, V]) update(r request, item *T, change metadataUpdate) response {
	name, labels := k.metadata(item)
	if change.Name == nil {
		change.Name = name
	}
	if k.busyCode != "" && r.project.busy(r.id()) {
		return refuse(k.busyCode, "the "+k.name+" is being changed")
	}
	refusal := k.check(r.project, *change.Name, change.Labels, item)
	if refusal.refused() {
		return refusal
	}
	*name = *change.Name
	if change.Labels != nil {
		*labels = change.Labels
	}
	return k.get(r, item)
}

// check validates a name and labels. self is the resource that is being updated, or nil for a new one.
func (k kind[T, V]) check(p *project, name string, labels map[string]string, self *T) response {
	holder := k.byName(p, name)
	switch {
	case !k.validName(name):
		return invalid("name", "not a valid name for a "+k.name)
	case !validLabels(labels):
		return invalid("labels", "invalid label")
	case holder != nil && holder != self && !k.sharedNames:
		return notUnique("name")
	}
	return response{}
}

func (k kind[T, V]) byName(p *project, wanted string) *T {
	for _, item := range k.stored(p) {
		name, _ := k.metadata(item)
		if *name == wanted {
			return item
		}
	}
	return nil
}

func shortName(name string) bool { return name != "" && len([]rune(name)) <= 128 }

func viewAsStored[T any](_ *project, item *T) T { return *item }

// decoded wraps a handler so that it receives the decoded body of the request.
func decoded[B any](handle func(request, B) response) func(request) response {
	return func(r request) response {
		var body B
		if !json.Valid(r.body) {
			return refuse("json_error", "invalid JSON")
		}
		if err := json.Unmarshal(r.body, &body); err != nil {
			return invalid("body", err.Error())
		}
		return handle(r, body)
	}
}

// withBody is like decoded, for a handler that also takes a resource.
func withBody[T, B any](handle func(request, *T, B) response) func(request, *T) response {
	return func(r request, item *T) response {
		return decoded(func(r request, body B) response { return handle(r, item, body) })(r)
	}
}

// idOrName is a JSON number or string.
type idOrName string

func (i *idOrName) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(i)) != nil {
		*i = idOrName(data)
	}
	return nil
}

func (i idOrName) matches(id int64, name string) bool {
	return i != "" && string(i) == name || string(i) == decimal(id)
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }
