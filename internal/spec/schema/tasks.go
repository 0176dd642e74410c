package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// TaskSettings are the settings of a task. They can be written in its task.yaml, under tasks, and in a task list.
type TaskSettings struct {
	Uses              document.Value[FolderName]                  `key:"uses"`
	Profile           document.Value[Identifier]                  `key:"profile"`
	Mode              document.Value[Enum[taskModes]]             `key:"mode"`
	InstallMode       document.Value[Enum[taskModes]]             `key:"install_mode"`
	Operation         document.Value[Enum[taskOperations]]        `key:"operation"`
	OnChange          document.Value[Enum[changePolicies]]        `key:"on_change"`
	DependsOn         document.Value[[]Dependency]                `key:"depends_on"`
	OnError           document.Value[Enum[errorPolicies]]         `key:"on_error"`
	Retries           document.Value[Retries]                     `key:"retries"`
	MaxRetries        document.Value[Retries]                     `key:"max_retries"`
	RetryDelay        document.Value[Duration]                    `key:"retry_delay"`
	Timeout           document.Value[Duration]                    `key:"timeout"`
	Lock              document.Value[Identifier]                  `key:"lock"`
	Rollout           Rollout                                     `key:"rollout"`
	Drain             document.Value[bool]                        `key:"drain"`
	Reboot            document.Value[bool]                        `key:"reboot"`
	RebootTimeout     document.Value[Duration]                    `key:"reboot_timeout"`
	RenamedFrom       document.Value[Identifier]                  `key:"renamed_from"`
	Params            document.Map[Param]                         `key:"params"`
	Uploads           document.Value[[]document.Value[Upload]]    `key:"uploads"`
	Fetch             document.Value[[]document.Value[FetchPath]] `key:"fetch"`
	SavePath          document.Value[LocalPath]                   `key:"save_path"`
	Probe             TaskProbe                                   `key:"probe"`
	HealthCheck       document.Value[Command]                     `key:"health_check"`
	HealthTimeout     document.Value[Duration]                    `key:"health_timeout"`
	RollbackOnFailure document.Value[bool]                        `key:"rollback_on_failure"`
	ConfirmTimeout    document.Value[DurationOrZero]              `key:"confirm_timeout"`
	Disruptive        document.Value[bool]                        `key:"disruptive"`
}

// Over returns the settings with inherited values where they set none. Parameters add up, with the inherited ones
// first. InstallMode and MaxRetries are synonyms, whose values move to Mode and Retries.
func (t *TaskSettings) Over(inherited TaskSettings) TaskSettings {
	return TaskSettings{
		Uses:              t.Uses.Over(inherited.Uses),
		Profile:           t.Profile.Over(inherited.Profile),
		Mode:              t.Mode.Over(t.InstallMode).Over(inherited.Mode).Over(inherited.InstallMode),
		Operation:         t.Operation.Over(inherited.Operation),
		OnChange:          t.OnChange.Over(inherited.OnChange),
		DependsOn:         t.DependsOn.Over(inherited.DependsOn),
		OnError:           t.OnError.Over(inherited.OnError),
		Retries:           t.Retries.Over(t.MaxRetries).Over(inherited.Retries).Over(inherited.MaxRetries),
		RetryDelay:        t.RetryDelay.Over(inherited.RetryDelay),
		Timeout:           t.Timeout.Over(inherited.Timeout),
		Lock:              t.Lock.Over(inherited.Lock),
		Rollout:           t.Rollout.Over(inherited.Rollout),
		Drain:             t.Drain.Over(inherited.Drain),
		Reboot:            t.Reboot.Over(inherited.Reboot),
		RebootTimeout:     t.RebootTimeout.Over(inherited.RebootTimeout),
		RenamedFrom:       t.RenamedFrom.Over(inherited.RenamedFrom),
		Params:            slices.Concat(inherited.Params, t.Params),
		Uploads:           t.Uploads.Over(inherited.Uploads),
		Fetch:             t.Fetch.Over(inherited.Fetch),
		SavePath:          t.SavePath.Over(inherited.SavePath),
		Probe:             t.Probe.over(inherited.Probe),
		HealthCheck:       t.HealthCheck.Over(inherited.HealthCheck),
		HealthTimeout:     t.HealthTimeout.Over(inherited.HealthTimeout),
		RollbackOnFailure: t.RollbackOnFailure.Over(inherited.RollbackOnFailure),
		ConfirmTimeout:    t.ConfirmTimeout.Over(inherited.ConfirmTimeout),
		Disruptive:        t.Disruptive.Over(inherited.Disruptive),
	}
}

// Upload is a file to copy from the worker to the host.
type Upload struct {
	Source document.Value[LocalPath]  `key:"source"`
	Dest   document.Value[RemotePath] `key:"dest"`
	Mode   document.Value[FileMode]   `key:"mode"`
}

// TaskProbe says how a sync checks that a task is ready.
type TaskProbe struct {
	Kubernetes document.Value[WorkloadName] `key:"kubernetes"`
	Timeout    document.Value[Duration]     `key:"timeout"`
	Enabled    document.Value[bool]         `key:"enabled"`
}

func (p TaskProbe) over(inherited TaskProbe) TaskProbe {
	return TaskProbe{
		Kubernetes: p.Kubernetes.Over(inherited.Kubernetes),
		Timeout:    p.Timeout.Over(inherited.Timeout),
		Enabled:    p.Enabled.Over(inherited.Enabled),
	}
}

// TaskUse is an item of a task list. It is written as a name, or as a map with a name and settings.
type TaskUse struct {
	Name document.Value[Identifier] `key:"name"`
	TaskSettings
	// HasSettings is true if the item is a map.
	HasSettings bool
}

// taskUseFields lacks the methods of TaskUse, so that it is decoded as an ordinary struct. The other types that decode
// themselves have such a twin too.
type taskUseFields TaskUse

// DecodeNode implements document.Decodable.
func (u *TaskUse) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return u.Name.DecodeNode(node, "task name", problems)
	}
	u.HasSettings = true
	decoded := document.Decode(node, "an item of "+key, (*taskUseFields)(u), problems)
	if decoded && !u.Name.IsSet() {
		problems.Add(node.At, "this task has no name; write {name: TASK, ...}")
	}
	return u.Name.Valid
}

// Schema implements document.SchemaProvider.
func (TaskUse) Schema() document.Schema { return nameOr[taskUseFields]() }

// Dependency is an item of depends_on. It names a task on the same server, unless a server, a pool or a role is given.
type Dependency struct {
	Task    document.Value[Identifier] `key:"task"`
	Server  document.Value[string]     `key:"server"`
	Pool    document.Value[string]     `key:"pool"`
	Role    document.Value[Role]       `key:"role"`
	Require document.Value[Quorum]     `key:"require"`
}

type dependencyFields Dependency

// DecodeNode implements document.Decodable.
func (d *Dependency) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return d.Task.DecodeNode(node, key, problems)
	}
	if !document.Decode(node, "an item of "+key, (*dependencyFields)(d), problems) {
		return false
	}

	switch {
	case !d.Task.IsSet():
		problems.Add(node.At, "this dependency names no task; write {task: TASK, server: SERVER}")
	case countTrue(d.Server.IsSet(), d.Pool.IsSet(), d.Role.IsSet()) > 1:
		problems.Add(node.At, "a dependency takes one of server, pool and role; list it once for each")
	case d.IsLocal() && d.Require.IsSet():
		problems.Add(d.Require.At(), "require counts servers; add a pool or a role, or remove it")
	default:
		return d.Task.Valid
	}
	return false
}

// Schema implements document.SchemaProvider.
func (Dependency) Schema() document.Schema { return nameOr[dependencyFields]() }

// IsLocal reports whether the dependency is on a task of the same server.
func (d Dependency) IsLocal() bool {
	return !d.Server.IsSet() && !d.Pool.IsSet() && !d.Role.IsSet()
}

func countTrue(conditions ...bool) int {
	count := 0
	for _, condition := range conditions {
		if condition {
			count++
		}
	}
	return count
}

// Quorum is how many servers a dependency requires. Zero means all of them.
type Quorum int

// UnmarshalText implements encoding.TextUnmarshaler.
func (q *Quorum) UnmarshalText(data []byte) error {
	switch strings.ToLower(string(data)) {
	case "all":
		*q = 0
	case "any":
		*q = 1
	default:
		return parseInRange(q, data, 1, desired.MaxServers, "all, any or a number of servers")
	}
	return nil
}

// TaskCount is how many tasks may run at once on one server.
type TaskCount int

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *TaskCount) UnmarshalText(data []byte) error {
	return parseInRange(c, data, 1, MaxTasksPerServer, "a number of tasks")
}

// Retries is how often a failed script is run again.
type Retries int

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Retries) UnmarshalText(data []byte) error {
	return parseInRange(r, data, 0, maxRetries, "a number of retries")
}

// Argument is one word of a command. No shell interprets it.
type Argument string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Argument) UnmarshalText(data []byte) error {
	*a = Argument(data)
	if len(data) > 4096 || slices.Contains(data, 0) {
		return errors.New("an argument holds up to 4 KiB, and no NUL character; put the command in a script")
	}
	return nil
}
