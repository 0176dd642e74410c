package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/base/document"
)

// The types in this file mirror what the YAML says of tasks.

type taskSettings struct {
	Uses          optional[folderName]            `key:"uses"`
	Profile       optional[identifier]            `key:"profile"`
	Mode          optional[mode]                  `key:"mode"`
	InstallMode   optional[mode]                  `key:"install_mode"`
	Operation     optional[operation]             `key:"operation"`
	OnChange      optional[onChange]              `key:"on_change"`
	DependsOn     optional[[]dependency]          `key:"depends_on"`
	OnError       optional[onError]               `key:"on_error"`
	Retries       optional[retries]               `key:"retries"`
	MaxRetries    optional[retries]               `key:"max_retries"`
	RetryDelay    optional[duration]              `key:"retry_delay"`
	Timeout       optional[duration]              `key:"timeout"`
	Lock          optional[identifier]            `key:"lock"`
	Rollout       rolloutSection                  `key:"rollout"`
	Drain         optional[bool]                  `key:"drain"`
	Reboot        optional[bool]                  `key:"reboot"`
	RebootTimeout optional[duration]              `key:"reboot_timeout"`
	RenamedFrom   optional[identifier]            `key:"renamed_from"`
	Params        named[param]                    `key:"params"`
	Uploads       optional[[]optional[upload]]    `key:"uploads"`
	Fetch         optional[[]optional[fetchPath]] `key:"fetch"`
	SavePath      optional[localPath]             `key:"save_path"`
	Probe         taskProbeSection                `key:"probe"`

	HealthCheck       optional[[]argument]     `key:"health_check"`
	HealthTimeout     optional[duration]       `key:"health_timeout"`
	RollbackOnFailure optional[bool]           `key:"rollback_on_failure"`
	ConfirmTimeout    optional[durationOrZero] `key:"confirm_timeout"`
	Disruptive        optional[bool]           `key:"disruptive"`
}

// over also folds the other spellings of mode and retries into those.
func (t *taskSettings) over(inherited taskSettings) taskSettings {
	return taskSettings{
		Uses:          t.Uses.Over(inherited.Uses),
		Profile:       t.Profile.Over(inherited.Profile),
		Mode:          t.Mode.Over(t.InstallMode).Over(inherited.Mode),
		Operation:     t.Operation.Over(inherited.Operation),
		OnChange:      t.OnChange.Over(inherited.OnChange),
		DependsOn:     t.DependsOn.Over(inherited.DependsOn),
		OnError:       t.OnError.Over(inherited.OnError),
		Retries:       t.Retries.Over(t.MaxRetries).Over(inherited.Retries),
		RetryDelay:    t.RetryDelay.Over(inherited.RetryDelay),
		Timeout:       t.Timeout.Over(inherited.Timeout),
		Lock:          t.Lock.Over(inherited.Lock),
		Rollout:       t.Rollout.over(inherited.Rollout),
		Drain:         t.Drain.Over(inherited.Drain),
		Reboot:        t.Reboot.Over(inherited.Reboot),
		RebootTimeout: t.RebootTimeout.Over(inherited.RebootTimeout),
		RenamedFrom:   t.RenamedFrom.Over(inherited.RenamedFrom),
		Params:        slices.Concat(inherited.Params, t.Params),
		Uploads:       t.Uploads.Over(inherited.Uploads),
		Fetch:         t.Fetch.Over(inherited.Fetch),
		SavePath:      t.SavePath.Over(inherited.SavePath),
		Probe:         t.Probe.over(inherited.Probe),
		HealthCheck:   t.HealthCheck.Over(inherited.HealthCheck), HealthTimeout: t.HealthTimeout.Over(inherited.HealthTimeout),
		RollbackOnFailure: t.RollbackOnFailure.Over(inherited.RollbackOnFailure), ConfirmTimeout: t.ConfirmTimeout.Over(inherited.ConfirmTimeout),
		Disruptive: t.Disruptive.Over(inherited.Disruptive),
	}
}

type upload struct {
	Source optional[localPath]  `key:"source"`
	Dest   optional[remotePath] `key:"dest"`
	Mode   optional[fileMode]   `key:"mode"`
}

// taskUse is an item of a task list: a name, or a name with settings of its own.
type taskUse struct {
	Name optional[identifier] `key:"name"`
	taskSettings
	hasSettings bool
}

func (u *taskUse) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return u.Name.DecodeNode(node, "task name", problems)
	}
	type fields taskUse
	u.hasSettings = true
	if document.Decode(node, "an item of "+key, (*fields)(u), problems) && !u.Name.IsSet() {
		problems.Add(node.At, "this task has no name; write {name: TASK, ...}")
	}
	return u.Name.Valid
}

// dependency is a task on the same server or, with a selector, on others.
type dependency struct {
	Task    optional[identifier] `key:"task"`
	Server  optional[string]     `key:"server"`
	Pool    optional[string]     `key:"pool"`
	Role    optional[role]       `key:"role"`
	Require optional[quorum]     `key:"require"`
}

func (d *dependency) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return d.Task.DecodeNode(node, key, problems)
	}
	type fields dependency
	if !document.Decode(node, "an item of "+key, (*fields)(d), problems) {
		return false
	}
	switch {
	case !d.Task.IsSet():
		problems.Add(node.At, "this dependency names no task; write {task: TASK, server: SERVER}")
	case d.selectors() > 1:
		problems.Add(node.At, "a dependency takes one of server, pool and role; list it once for each")
	case d.selectors() == 0 && d.Require.IsSet():
		problems.Add(d.Require.At(), "require counts servers; add a pool or a role, or remove it")
	default:
		return d.Task.Valid
	}
	return false
}

func (d *dependency) selectors() (count int) {
	for _, given := range []bool{d.Server.IsSet(), d.Pool.IsSet(), d.Role.IsSet()} {
		if given {
			count++
		}
	}
	return count
}
