package spec

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

// plan turns a task's settings and folders into its entry in the plan, with every default filled in.
func (b *taskBuilder) plan(listed listing, settings *taskSettings, folders []*tasksource.Folder) desired.Task {
	task := desired.Task{Name: string(listed.name), RenamedFrom: string(settings.RenamedFrom.V), Policy: b.policy(settings)}
	task.Operation, _ = op.Parse(string(settings.Operation.Or("install")))
	task.Profile, task.Local = string(settings.Profile.Or(taskdir.DefaultProfile)), settings.Mode.V == "local"
	for _, folder := range folders {
		b.spec.Archives[folder.Digest] = folder.Archive
		task.Parts = append(task.Parts, desired.Part{Archive: folder.Digest, Folder: b.shown(folder.Dir), Ops: folder.Ops(), HasRollback: slices.ContainsFunc(folder.Files, taskdir.File.IsRollback)})
		task.UsesNodeConfig = task.UsesNodeConfig || slices.ContainsFunc(folder.Files, payload.UsesNodeConfig)
		task.UsesServers = task.UsesServers || slices.ContainsFunc(folder.Files, payload.UsesServers)
	}
	if len(folders) > 0 && !task.Operation.Uninstalls() && !task.HasScript(task.Operation) && listed.name != b.unlisted {
		b.problems.Add(cmp.Or(settings.Operation.At(), listed.at), "%s has no %s; add one, or set the task's operation", folders[0].Dir, task.Operation.Script())
	}
	switch {
	case settings.OnChange.V == "ignore":
		task.IgnoresChanges = true
	case settings.OnChange.V == "install":
		task.OnChange = op.Install
	case task.HasScript(op.Update):
		task.OnChange = op.Update
	}
	if settings.Reboot.V {
		task.RebootTimeout = text.Duration(settings.RebootTimeout.Or(duration(5 * time.Minute)))
	}
	if task.Local && (settings.Reboot.V || len(settings.Uploads.V) > 0) {
		b.problems.Add(settings.Mode.At(), "a local task runs on the worker, so it takes neither reboot nor uploads; move those to another task")
	}
	task.Probe, task.Guard = b.taskProbe(task.Name, settings.Probe, folders), b.guard(settings, &task)
	task.Guarded = !task.Guard.IsZero() || settings.Reboot.V
	b.addParams(listed, settings, &task)
	b.addTransfers(settings, &task)
	task.Content = contentOf(&task, folders)
	return task
}

func (b *taskBuilder) policy(settings *taskSettings) dag.Policy {
	return dag.Policy{
		OnError:    dag.OnError(settings.OnError.Or("continue")),
		Retries:    int(settings.Retries.V),
		RetryDelay: text.Duration(settings.RetryDelay.Or(duration(2 * time.Second))),
		Timeout:    text.Duration(settings.Timeout.Or(duration(time.Hour))),
		Drain:      settings.Drain.Or(settings.Reboot.V), Disruptive: settings.Disruptive.V,
		Lock:    string(settings.Lock.V),
		Rollout: settings.Rollout.over(b.file.Rollout).limit(),
	}
}

func (b *taskBuilder) addParams(listed listing, settings *taskSettings, task *desired.Task) {
	if b.paramBytes > maxPlanParamBytes {
		return
	}
	var size int
	task.Params, size = b.plannedParams(settings.Params)
	if size > maxTaskParamBytes {
		b.problems.Add(listed.at, "the parameters of %s are over the limit of 512 KiB for a task; put large values in files in its folder", task.Name)
	}
	b.paramBytes += size
	if b.paramBytes > maxPlanParamBytes {
		b.problems.Add(listed.at, "with each server's own settings, parameters come to more than the limit of 32 MiB; put large values in files in the task's folder")
	}
	task.HasInputs = slices.ContainsFunc(task.Params, func(param desired.Param) bool { return param.Secret != "" })
}

func (b *taskBuilder) addTransfers(settings *taskSettings, task *desired.Task) {
	for _, item := range settings.Uploads.V {
		// The worker has another working directory.
		source, _ := filepath.Abs(b.locate(item.V.Source).Path)
		task.Uploads = append(task.Uploads, desired.Upload{Source: source, Dest: string(item.V.Dest.V), Mode: string(item.V.Mode.Or("0644"))})
		task.HasInputs = true
	}
	for _, item := range settings.Fetch.V {
		task.Fetch = append(task.Fetch, string(item.V))
	}
}

// contentOf covers what reaches the host, and not where it comes from: moving a secret from a
// variable to a file, or a checkout to another folder, changes no task. Every ledger holds
// these digests, so a change to this function would make every task look changed.
func contentOf(task *desired.Task, folders []*tasksource.Folder) digest.Digest {
	var facts []string
	for _, folder := range folders {
		// A recipe counts by its name, so that a new Slipway changes nothing that runs.
		name := folder.Dir.String()
		if strings.HasPrefix(name, builtIn) {
			facts = append(facts, "recipe", path.Base(name))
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
	return digestOf(facts)
}

func digestOf[T any](value T) digest.Digest {
	encoded, _ := json.Marshal(value) // Plain data always encodes.
	return digest.Of(encoded)
}

// planSaving says where the command saves what a task fetches from a server.
func (b *taskBuilder) planSaving(server string, index int) {
	task, savePath := &b.spec.Desired.Tasks[index], b.settings[index].SavePath
	if len(task.Fetch) == 0 {
		return
	}
	dir := filepath.Join(b.dir, "fetched", server, task.Name)
	if savePath.Valid {
		dir = strings.NewReplacer("{server}", server, "{task}", task.Name).Replace(b.locate(savePath).Path)
	}
	b.spec.SaveDirs[[2]string{server, task.Name}] = dir
	for _, file := range task.Fetch {
		saved, saver := filepath.Join(dir, path.Base(file)), task.Name+" on "+server
		if other, taken := b.savers[saved]; taken && other != saver {
			b.problems.Add(savePath.At(), "%s would be saved by more than one server or task; put {server} or {task} in save_path", saved)
		}
		b.savers[saved] = saver
	}
}

// portableDigest leaves out where uploads come from, which is an absolute path.
func portableDigest(p desired.Cluster) digest.Digest {
	p.Tasks = slices.Clone(p.Tasks)
	for i := range p.Tasks {
		p.Tasks[i].Uploads = nil
	}
	return digestOf(p)
}

func (r rolloutSection) limit() dag.Limit {
	batch := r.Batch.Or(batchSize{percent: desired.DefaultBatchPercent})
	return dag.Limit{Count: batch.count, Percent: batch.percent, MaxFailures: r.MaxFailures.V}
}
