package desired

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/op"
)

// newShop returns a cluster in which each server runs os first. db-1 and db-2 then run db. web runs cache and then app,
// and app also waits for db on the given number of database servers.
func newShop(requiredDatabases int) *Cluster {
	return &Cluster{
		Name: "shop",
		Tasks: []Task{
			{Name: "os"},
			{Name: "db", After: []string{"os"}},
			{Name: "cache", After: []string{"os"}},
			{Name: "app", After: []string{"cache"}, Awaits: []int{0}},
		},
		Servers: []Server{
			{Host: Host{Name: "db-1"}, Tasks: []int{0, 1}},
			{Host: Host{Name: "db-2"}, Tasks: []int{0, 1}},
			{Host: Host{Name: "web"}, Tasks: []int{0, 2, 3}},
		},
		Barriers: []Barrier{{Task: "db", Servers: []int{0, 1}, Required: requiredDatabases}},
	}
}

// nameOf returns TASK@SERVER.
func nameOf(c *Cluster, instance TaskInstance) string {
	return c.TaskAt(instance).Name + "@" + c.Servers[instance.Server].Name
}

// assign maps each named task instance to value.
func assign[T any](c *Cluster, value T, names ...string) map[TaskInstance]T {
	assigned := map[TaskInstance]T{}
	for _, instance := range c.TaskInstances() {
		for _, name := range names {
			if nameOf(c, instance) == name {
				assigned[instance] = value
			}
		}
	}
	return assigned
}

// dependenciesOf lists what each task instance that has an operation waits for.
func dependenciesOf(c *Cluster) map[string][]string {
	dependencies := map[string][]string{}
	for _, instance := range c.TaskInstances() {
		task := c.TaskAt(instance)
		if task.Operation == "" {
			continue
		}
		awaited := append([]string{}, task.After...)
		for _, index := range task.Awaits {
			barrier := c.Barriers[index]
			awaited = append(awaited, fmt.Sprintf("%s on %d of %v", barrier.Task, barrier.Required, barrier.Servers))
		}
		dependencies[nameOf(c, instance)] = awaited
	}
	return dependencies
}

func TestStepsLinkTasksWithinAndAcrossServers(t *testing.T) {
	shop := newShop(2)

	database := shop.Steps(0)
	assert.Equal(t, []int{0}, database[1].After)
	assert.Equal(t, []int{0}, database[1].ReportsTo)

	web := shop.Steps(2)
	assert.Equal(t, []int{1}, web[2].After)
	assert.Equal(t, []int{0}, web[2].Awaits)
	assert.Empty(t, web[2].ReportsTo)
}

func TestWhichBarriersAStepAwaits(t *testing.T) {
	for name, test := range map[string]struct {
		barrier               Barrier
		wantAfter, wantAwaits []int
	}{
		"another server":            {Barrier{Task: "os", Servers: []int{1}, Required: 1}, nil, []int{0}},
		"this server among others":  {Barrier{Task: "os", Servers: []int{0, 1}, Required: 2}, nil, []int{0}},
		"only this server":          {Barrier{Task: "os", Servers: []int{0}, Required: 1}, []int{0}, nil},
		"only this very task":       {Barrier{Task: "app", Servers: []int{0}, Required: 1}, nil, nil},
		"this server's own address": {Barrier{Servers: []int{0}, Required: 1}, nil, []int{0}},
		"an empty pool":             {Barrier{Task: "os", RequiresAll: true}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &Cluster{
				Tasks:    []Task{{Name: "os"}, {Name: "app", Awaits: []int{0}}},
				Servers:  []Server{{Tasks: []int{0, 1}}, {Tasks: []int{0}}},
				Barriers: []Barrier{test.barrier},
			}
			app := cluster.Steps(0)[1]
			assert.Equal(t, test.wantAfter, app.After)
			assert.Equal(t, test.wantAwaits, app.Awaits)
		})
	}
}

func TestAddressBarriersLeaveOutBarriersOnTasks(t *testing.T) {
	shop := newShop(2)
	shop.Barriers = append(shop.Barriers, Barrier{Servers: []int{0}, Required: 1})

	assert.Equal(t, []int{1}, shop.AddressBarriers(0))
	assert.Empty(t, shop.AddressBarriers(1))
}

func TestDependents(t *testing.T) {
	for name, test := range map[string]struct {
		requiredDatabases int
		removed, want     []string
	}{
		"nothing depends on app":    {2, []string{"app@web"}, nil},
		"indirectly on one server":  {2, []string{"os@web"}, []string{"cache@web", "app@web"}},
		"through a barrier":         {2, []string{"os@db-1"}, []string{"db@db-1", "app@web"}},
		"enough of the pool remain": {1, []string{"db@db-1"}, nil},
		"too few of the pool do":    {1, []string{"db@db-1", "db@db-2"}, []string{"app@web"}},
	} {
		t.Run(name, func(t *testing.T) {
			shop := newShop(test.requiredDatabases)
			removed := assign(shop, true, test.removed...)

			var got []string
			for _, instance := range shop.Dependents(removed) {
				got = append(got, nameOf(shop, instance))
			}
			assert.Equal(t, test.want, got)
			assert.Len(t, removed, len(test.removed), "the argument is not changed")
		})
	}
}

func TestWithOperations(t *testing.T) {
	for name, test := range map[string]struct {
		operation        op.Op
		instances        []string
		keepDependencies bool
		want             map[string][]string
	}{
		"an install keeps dependencies on tasks that do not run": {
			operation:        op.Install,
			instances:        []string{"app@web"},
			keepDependencies: true,
			want:             map[string][]string{"app@web": {"cache", "db on 2 of [0 1]"}},
		},
		"the order holds through a task that does not run": {
			operation: op.Update,
			instances: []string{"os@web", "app@web"},
			want:      map[string][]string{"os@web": {}, "app@web": {"os"}},
		},
		"a barrier shrinks to the servers that run its task": {
			operation: op.Update,
			instances: []string{"db@db-2", "app@web"},
			want:      map[string][]string{"db@db-2": {}, "app@web": {"db on 1 of [1]"}},
		},
		"deletes run in reverse": {
			operation: op.Delete,
			instances: []string{"os@db-1", "db@db-1", "cache@web", "app@web"},
			want: map[string][]string{
				"app@web":   {},
				"cache@web": {"app"},
				"db@db-1":   {"app on 1 of [2]"},
				"os@db-1":   {"db"},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			shop := newShop(2)
			result := shop.WithOperations(assign(shop, test.operation, test.instances...), test.keepDependencies)

			assert.Equal(t, test.want, dependenciesOf(result))
			assert.Equal(t, newShop(2), shop, "the original is not changed")
		})
	}
}

func TestServersWithTheSameOperationsStillShareTheirTasks(t *testing.T) {
	shop := newShop(2)
	result := shop.WithOperations(assign(shop, op.Update, "db@db-1", "db@db-2"), false)
	assert.Equal(t, result.Servers[0].Tasks, result.Servers[1].Tasks)
}

func TestOnlyRemovesTasks(t *testing.T) {
	for _, test := range []struct {
		first, second op.Op
		want          bool
	}{
		{"", "", false},
		{op.Delete, "", true},
		{op.Delete, op.Install, false},
		{op.Update, op.Delete, false},
	} {
		cluster := Cluster{Tasks: make([]Task, 2)}
		cluster.Tasks[0].Operation = test.first
		cluster.Tasks[1].Operation = test.second
		assert.Equal(t, test.want, cluster.OnlyRemovesTasks(), test)
	}
}
