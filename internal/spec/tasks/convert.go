package tasks

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

// The defaults of a task's settings.
const (
	defaultRetryDelay     = 2 * time.Second
	defaultTimeout        = time.Hour
	defaultRebootTimeout  = 5 * time.Minute
	defaultHealthTimeout  = time.Minute
	defaultConfirmTimeout = 2 * time.Minute
	defaultUploadMode     = "0644"
)

const (
	// maxTaskParamBytes keeps a script startable. Linux refuses to start a program with about 2 MiB of variables.
	maxTaskParamBytes = 512 << 10
	// maxClusterParamBytes limits the parameters of all tasks together, which are stored in the desired state.
	maxClusterParamBytes = 32 << 20
)

// converter turns resolved settings and packed folders into tasks of the desired state, with every default filled in.
type converter struct {
	*source.Input
	archives Archives
	// paramBytes is the size of the parameters of all tasks so far.
	paramBytes int
}

// convert leaves out the dependencies and the references to outputs, which need all tasks to be known.
func (c *converter) convert(item listItem, settings *schema.TaskSettings, folders []*tasksource.Folder) desired.Task {
	task := desired.Task{
		Name:        string(item.name),
		RenamedFrom: string(settings.RenamedFrom.V),
		Policy:      c.policy(settings),
	}
	task.Operation, _ = op.Parse(string(settings.Operation.Or("install"))) // The schema accepts only valid ones.
	task.Profile = profileName(settings)
	task.Local = settings.Mode.V == "local"
	for _, folder := range folders {
		c.addPart(&task, folder)
	}

	switch {
	case settings.OnChange.V == "ignore":
		task.IgnoresChanges = true
	case settings.OnChange.V == "install":
		task.OnChange = op.Install
	case task.HasScript(op.Update):
		task.OnChange = op.Update
	}

	reboots := settings.Reboot.V
	if reboots {
		task.RebootTimeout = schema.DurationOr(settings.RebootTimeout, defaultRebootTimeout)
	}
	if task.Local && (reboots || len(settings.Uploads.V) > 0) {
		c.Problems.Add(settings.Mode.At(),
			"a local task runs on the worker, so it takes neither reboot nor uploads; move those to another task")
	}

	task.Probe = convertProbe(task.Name, settings.Probe, folders, c.Problems)
	task.Guard = c.guard(&task, settings)
	task.Guarded = reboots || !task.Guard.IsZero()
	c.addParams(&task, settings.Params, item.at)
	c.addTransfers(&task, settings)
	task.Content = contentDigest(&task, folders)
	return task
}

func (c *converter) policy(settings *schema.TaskSettings) dag.Policy {
	return dag.Policy{
		OnError:    dag.OnError(settings.OnError.Or("continue")),
		Retries:    int(settings.Retries.V),
		RetryDelay: schema.DurationOr(settings.RetryDelay, defaultRetryDelay),
		Timeout:    schema.DurationOr(settings.Timeout, defaultTimeout),
		Lock:       string(settings.Lock.V),
		Drain:      settings.Drain.Or(settings.Reboot.V),
		Disruptive: settings.Disruptive.V,
		Rollout:    settings.Rollout.Over(c.File.Rollout).Limit(),
	}
}

func (c *converter) addPart(task *desired.Task, folder *tasksource.Folder) {
	c.archives.add(folder)

	// The path is stored, so it must not depend on where the command is run.
	shownPath := folder.Dir.String()
	if !isBuiltIn(folder.Dir) {
		shownPath = c.Resolver.Relative(shownPath)
	}
	task.Parts = append(task.Parts, desired.Part{
		Archive:     folder.Digest,
		Folder:      shownPath,
		Ops:         folder.Ops(),
		HasRollback: slices.ContainsFunc(folder.Files, taskdir.File.IsRollback),
	})

	if slices.ContainsFunc(folder.Files, payload.UsesNodeConfig) {
		task.UsesNodeConfig = true
	}
	if slices.ContainsFunc(folder.Files, payload.UsesServers) {
		task.UsesServers = true
	}
}

// guard returns the health check and the rollback that follow an install or an update. It needs the task's parts.
func (c *converter) guard(task *desired.Task, settings *schema.TaskSettings) desired.Guard {
	var guard desired.Guard
	if len(settings.HealthCheck.V) > 0 {
		guard.HealthCheck = schema.Strings(settings.HealthCheck.V)
		guard.HealthTimeout = schema.DurationOr(settings.HealthTimeout, defaultHealthTimeout)
	}

	hasRollback := slices.ContainsFunc(task.Parts, func(part desired.Part) bool { return part.HasRollback })
	if hasRollback {
		guard.RollbackOnFailure = settings.RollbackOnFailure.Or(true)
		// A local task cannot cut off the SSH connection, so there is nothing to confirm.
		if !task.Local {
			guard.ConfirmTimeout = schema.DurationOr(settings.ConfirmTimeout, defaultConfirmTimeout)
		}
	} else if settings.RollbackOnFailure.V && len(task.Parts) > 0 {
		c.Problems.Add(settings.RollbackOnFailure.At(), "%s has no rollback.sh; add one, or remove this", task.Name)
	}

	if settings.Reboot.V && !guard.IsZero() {
		c.Problems.Add(settings.Reboot.At(),
			"a check or a rollback.sh cannot outlast a reboot; move the reboot of %s to a task of its own", task.Name)
	}
	return guard
}

// addParams adds the parameters in the order in which they are given, so that both lists have the same indexes.
func (c *converter) addParams(task *desired.Task, params document.Map[schema.Param], at document.Position) {
	if c.paramBytes > maxClusterParamBytes {
		return
	}

	size := 0
	for _, entry := range params {
		param := desired.Param{
			Name:       entry.Key,
			Value:      entry.V.Value,
			Structured: entry.V.Structured,
			Secret:     c.Resolver.RegisterSecret(entry.V.Secret),
		}
		if param.Secret != "" {
			task.HasInputs = true
		}
		task.Params = append(task.Params, param)
		size += len("PARAM_=") + len(param.Name) + len(param.Value)
	}

	if size > maxTaskParamBytes {
		c.Problems.Add(at,
			"the parameters of %s are over the limit of 512 KiB for a task; put large values in files in its folder",
			task.Name)
	}
	c.paramBytes += size
	if c.paramBytes > maxClusterParamBytes {
		c.Problems.Add(at,
			"with each server's own settings, parameters come to more than the limit of 32 MiB; "+
				"put large values in files in the task's folder")
	}
}

func (c *converter) addTransfers(task *desired.Task, settings *schema.TaskSettings) {
	for _, item := range settings.Uploads.V {
		task.Uploads = append(task.Uploads, desired.Upload{
			Source: c.Resolver.File(item.V.Source).AbsolutePath(),
			Dest:   string(item.V.Dest.V),
			Mode:   string(item.V.Mode.Or(defaultUploadMode)),
		})
		task.HasInputs = true
	}
	for _, item := range settings.Fetch.V {
		task.Fetch = append(task.Fetch, string(item.V))
	}
}

// contentDigest covers what reaches the host, and not where it comes from. Moving a secret from a variable to a file,
// or a checkout to another folder, changes no task.
//
// Every ledger holds these digests, so any change to this function would make every task look changed.
func contentDigest(task *desired.Task, folders []*tasksource.Folder) digest.Digest {
	var facts []string
	for _, folder := range folders {
		// A recipe counts by its name only, so that upgrading Slipway reruns nothing.
		if isBuiltIn(folder.Dir) {
			facts = append(facts, "recipe", folder.Dir.Name())
		} else {
			facts = append(facts, "files", string(folder.Digest))
		}
	}
	for _, param := range task.Params {
		facts = append(facts, "param", strings.ToUpper(param.Name), param.Value)
	}
	for _, upload := range task.Uploads {
		facts = append(facts, "upload", upload.Dest, upload.Mode)
	}
	for _, file := range task.Fetch {
		facts = append(facts, "fetch", file)
	}
	return digestOfJSON(facts)
}

func digestOfJSON[T any](value T) digest.Digest {
	encoded, _ := json.Marshal(value) // Plain data always encodes.
	return digest.Of(encoded)
}
