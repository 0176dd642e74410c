package changeset

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/outputs"
)

// OutputBlobs returns the blobs with the outputs of those of a server's tasks from which the desired state reads any.
func (in *Input) OutputBlobs(serverIndex int) []digest.Digest {
	server := &in.Desired.Servers[serverIndex]
	isRead := map[string]bool{}
	for _, task := range in.Desired.Tasks {
		for _, param := range task.Params {
			if param.Output != nil && cmp.Or(param.Output.Server, server.Name) == server.Name {
				isRead[param.Output.Task] = true
			}
		}
	}

	var blobs []digest.Digest
	for _, index := range server.Tasks {
		task := &in.Desired.Tasks[index]
		entry := entryFor(task, &in.Records[serverIndex].Ledger)
		if isRead[task.Name] && entry.Outputs != "" {
			blobs = append(blobs, entry.Outputs)
		}
	}
	return blobs
}

// taskOnServer names a task on one server.
type taskOnServer struct{ server, task string }

// outputChecker finds the outputs that tasks read, that the state lacks, and that the run will not produce.
type outputChecker struct {
	tasks   []desired.Task
	servers map[string]*server
	// listed has the operation of each task that the plan lists. It is empty for an outdated task.
	listed map[taskOnServer]string

	// warnings has one element for all servers on which an output is missing for the same reason.
	warnings []outputWarning
	isWarned map[desired.OutputRef]bool
}

type outputWarning struct {
	missing outputs.Missing
	servers []string
}

// checkOutputs warns of each missing output, and lists the installed tasks that an apply would fail for lack of one.
// Without that, the plan would be empty although every apply fails. It must follow all other additions to the list.
func checkOutputs(tasks []desired.Task, servers roster, list *taskList, out *draft) {
	c := outputChecker{
		tasks:    tasks,
		servers:  map[string]*server{},
		listed:   map[taskOnServer]string{},
		isWarned: map[desired.OutputRef]bool{},
	}
	for _, s := range servers.inSpec() {
		c.servers[s.Name] = s
	}
	for _, change := range list.changes {
		for _, name := range change.Servers {
			c.listed[taskOnServer{name, change.Task}] = change.Operation
		}
	}

	for _, s := range servers.inSpec() {
		for _, index := range s.want.Tasks {
			c.checkTask(s, &tasks[index], list)
		}
	}
	for _, warning := range c.warnings {
		out.warn("a task that reads %s.%s cannot run: %s",
			warning.missing.Producer.Task, warning.missing.Name, warning.missing.Explain(warning.servers...))
	}
}

func (c *outputChecker) checkTask(s *server, task *desired.Task, list *taskList) {
	var firstMissing *desired.OutputRef
	for _, param := range task.Params {
		if param.Output == nil {
			continue
		}
		wanted := *param.Output
		wanted.Server = cmp.Or(wanted.Server, s.Name)
		missing, isMissing := c.findMissing(wanted)
		if isMissing {
			c.addWarning(wanted, missing)
			firstMissing = cmp.Or(firstMissing, param.Output)
		}
	}

	_, isListed := c.listed[taskOnServer{s.Name, task.Name}]
	if firstMissing == nil || isListed || !s.isSelected || !needsAllOutputs(task, entryFor(task, startingLedger(s))) {
		return
	}
	reason := "it reads the output " + firstMissing.String() + ", which is missing, so the apply fails"
	list.add(serverTask{server: s.Name, task: task}, taskDecision{operation: string(task.OnChange), reason: reason})
}

// needsAllOutputs reports whether an apply fails an installed task if an output that it reads is missing. A task that
// was recovered, or has no hash of its inputs, is taken to have received that output.
func needsAllOutputs(task *desired.Task, entry ledger.Entry) bool {
	comparesInputs := task.Operation == op.Install && task.HasInputs && !task.IgnoresChanges
	return comparesInputs && entry.Inputs != "" && !inputs.IsRecovered(entry.Inputs)
}

// findMissing reports whether an output's producer is completed without it, and will not run.
func (c *outputChecker) findMissing(wanted desired.OutputRef) (outputs.Missing, bool) {
	s := c.servers[wanted.Server]
	willRun := c.listed[taskOnServer{wanted.Server, wanted.Task}] != ""
	if s == nil || s.record.OutputNames == nil || s.work.Create != nil || willRun {
		return outputs.Missing{}, false
	}
	position := slices.IndexFunc(s.want.Tasks, func(index int) bool { return c.tasks[index].Name == wanted.Task })
	if position < 0 {
		return outputs.Missing{}, false
	}

	task := &c.tasks[s.want.Tasks[position]]
	producer := entryFor(task, &s.record.Ledger)
	// The entry of a task that is being renamed still has the former name, which no command would accept.
	producer.Task = task.Name
	written := s.record.OutputNames[producer.Outputs]

	missing := outputs.Missing{
		Name:            wanted.Name,
		Producer:        producer,
		Written:         written,
		HasUpdateScript: task.HasScript(op.Update),
	}
	return missing, producer.State == ledger.Completed && !slices.Contains(written, wanted.Name)
}

func (c *outputChecker) addWarning(wanted desired.OutputRef, missing outputs.Missing) {
	if c.isWarned[wanted] {
		return
	}
	c.isWarned[wanted] = true

	explanation := missing.Explain(wanted.Server)
	for i, warning := range c.warnings {
		if warning.missing.Explain(wanted.Server) == explanation {
			c.warnings[i].servers = append(warning.servers, wanted.Server)
			return
		}
	}
	c.warnings = append(c.warnings, outputWarning{missing: missing, servers: []string{wanted.Server}})
}
