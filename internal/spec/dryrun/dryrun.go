// Package dryrun renders the templates and parses the scripts of a spec's tasks, without a host and without state.
//
// Start with Check, which slipway validate calls.
package dryrun

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/payload"
)

// placeholderAddress stands for the address of a server that has none yet. It is reserved for documentation.
const placeholderAddress = "192.0.2.1"

// Check checks every task of the selected servers, and returns how many those are. It adds the errors in the tasks to
// problems, with the secrets masked. Placeholders stand for what only a run can know, such as the outputs of tasks.
func Check(
	ctx context.Context, s *spec.Spec, selected dag.Set, secrets map[string]string, problems *document.Problems,
) (int, error) {
	c := newChecker(s, secrets, problems)
	count := 0
	for _, instance := range s.Desired.TaskInstances() {
		if !selected.Has(instance.Server) {
			continue
		}
		count++
		if err := c.check(ctx, instance); err != nil {
			return count, err
		}
	}
	return count, nil
}

// checker checks task instances, and skips those whose result is already known.
type checker struct {
	spec     *spec.Spec
	secrets  map[string]string
	masks    mask.Masks
	problems *document.Problems
	// servers is what templates see of each server.
	servers []payload.Server

	// folders has the unpacked folders of each task that has been checked, by the task's index.
	folders map[int][][]taskdir.File
	// overLimit names the tasks whose templates ran into a limit. Trying them again would take long for every server.
	overLimit map[string]bool
}

func newChecker(s *spec.Spec, secrets map[string]string, problems *document.Problems) *checker {
	servers := make([]payload.Server, len(s.Desired.Servers))
	for i, server := range s.Desired.Servers {
		address := cmp.Or(server.Address, placeholderAddress)
		servers[i] = payload.NewServer(server.Host, address, server.PrivateAddress)
	}
	secretValues := slices.Collect(maps.Values(secrets))
	return &checker{
		spec:      s,
		secrets:   secrets,
		masks:     mask.Masks{}.Add(secretValues...),
		problems:  problems,
		servers:   servers,
		folders:   map[int][][]taskdir.File{},
		overLimit: map[string]bool{},
	}
}

func (c *checker) check(ctx context.Context, instance desired.TaskInstance) error {
	cluster := &c.spec.Desired
	index := cluster.Servers[instance.Server].Tasks[instance.Position]
	task := &cluster.Tasks[index]

	// A task without templates is the same on every server.
	folders, isChecked := c.folders[index]
	if c.overLimit[task.Name] || (isChecked && !hasTemplates(folders)) {
		return nil
	}
	if !isChecked {
		var err error
		folders, err = c.unpack(task)
		if err != nil {
			return err
		}
		c.folders[index] = folders
	}

	params := payload.WithPlaceholders(task.Params, func(name string) string { return c.secrets[name] })
	data := payload.NewTemplateData(cluster, task, params)
	data.Server = c.servers[instance.Server]
	if task.UsesServers {
		data.Servers = c.servers
	}

	result, err := payload.Check(ctx, task, folders, data)
	if err != nil {
		return err
	}
	c.overLimit[task.Name] = result.LimitExceeded
	for _, fileErr := range result.Errors {
		c.problems.Add(fileErr.Position, "%s: %s", task.Name, c.masks.Apply(fileErr.Message))
	}
	return nil
}

func (c *checker) unpack(task *desired.Task) ([][]taskdir.File, error) {
	var folders [][]taskdir.File
	for _, part := range task.Parts {
		files, err := taskdir.Unarchive(c.spec.Archives.Get(part.Archive))
		if err != nil {
			return nil, err
		}
		folders = append(folders, files)
	}
	return folders, nil
}

func hasTemplates(folders [][]taskdir.File) bool {
	return slices.ContainsFunc(folders, func(files []taskdir.File) bool {
		return slices.ContainsFunc(files, taskdir.File.IsTemplate)
	})
}
