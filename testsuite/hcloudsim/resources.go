package hcloudsim

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// kind is what all resources with a name and labels have in common. T is what is stored, and V what is shown.
type kind[T, V any] struct {
	// name is the key of one in a reply. The key of a list, and the path, add an "s".
	name      string
	stored    func(*project) map[int64]*T
	tags      func(*T) (name *string, labels *map[string]string)
	view      func(*project, *T) V
	validName func(string) bool
	// matches applies the list's filters other than name and label_selector. It may be nil.
	matches func(request, *T) bool
	// busyCode is the refusal while an action runs, if it is not "locked". It then applies to updates too.
	busyCode    string
	sharedNames bool
}

type handlers map[string]func(request) reply

// serve adds the routes that read and update, and those for deletion and the actions, which need the resource to be idle.
func (k kind[T, V]) serve(routes handlers, create func(request) reply, remove func(request, *T) reply, actions map[string]func(request, *T) reply) {
	path := "/v1/" + k.name + "s"
	routes["GET "+path], routes["POST "+path] = k.list, create
	routes["GET "+path+"/{id}"], routes["PUT "+path+"/{id}"] = k.on(k.get), k.on(withBody(k.update))
	routes["DELETE "+path+"/{id}"] = k.onIdle(remove)
	for verb, handle := range actions {
		routes["POST "+path+"/{id}/actions/"+verb] = k.onIdle(handle)
	}
}

func (k kind[T, V]) on(handle func(request, *T) reply) func(request) reply {
	return func(r request) reply {
		item := k.stored(r.project)[r.id()]
		if item != nil {
			return handle(r, item)
		}
		return notFound(k.name)
	}
}

func (k kind[T, V]) onIdle(handle func(request, *T) reply) func(request) reply {
	return k.on(func(r request, item *T) reply {
		switch {
		case !r.project.busy(r.id()):
			return handle(r, item)
		case k.busyCode != "":
			return refuse(k.busyCode, "the "+k.name+" is being changed")
		}
		return locked(k.name)
	})
}

func (k kind[T, V]) list(r request) reply {
	var found []V
	for _, item := range byID(k.stored(r.project)) {
		name, labels := k.tags(item)
		if r.has("name", *name) && r.selects(*labels) && (k.matches == nil || k.matches(r, item)) {
			found = append(found, k.view(r.project, item))
		}
	}
	return page(r, k.name+"s", found)
}

func (k kind[T, V]) get(r request, item *T) reply {
	return respond(http.StatusOK, map[string]V{k.name: k.view(r.project, item)})
}

// created answers with a new resource, and the given fields beside it.
func (k kind[T, V]) created(r request, item *T, beside ...field) reply {
	return object(http.StatusCreated, append(beside, fieldOf(k.name, k.view(r.project, item)))...)
}

type tagChange struct {
	Name   *string           `json:"name"`
	Labels map[string]string `json:"labels"`
}

func (k kind[T, V]) update(r request, item *T, change tagChange) reply {
	name, labels := k.tags(item)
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

// check refuses a name or labels that self, or a new resource if it is nil, cannot have.
func (k kind[T, V]) check(p *project, name string, labels map[string]string, self *T) reply {
	holder := k.named(p, name)
	switch {
	case !k.validName(name):
		return invalid("name", "not a valid name for a "+k.name)
	case !validLabels(labels):
		return invalid("labels", "invalid label")
	case holder != nil && holder != self && !k.sharedNames:
		return notUnique("name")
	}
	return reply{}
}

func (k kind[T, V]) named(p *project, wanted string) *T {
	for _, item := range k.stored(p) {
		name, _ := k.tags(item)
		if *name == wanted {
			return item
		}
	}
	return nil
}

func shortName(name string) bool { return name != "" && len([]rune(name)) <= 128 }

func itself[T any](_ *project, item *T) T { return *item }

// decoded gives a handler the request's body.
func decoded[B any](handle func(request, B) reply) func(request) reply {
	return func(r request) reply {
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

// withBody is decoded for a handler that also takes a resource.
func withBody[T, B any](handle func(request, *T, B) reply) func(request, *T) reply {
	return func(r request, item *T) reply {
		return decoded(func(r request, body B) reply { return handle(r, item, body) })(r)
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

func (i idOrName) names(id int64, name string) bool {
	return i != "" && string(i) == name || string(i) == decimal(id)
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }
