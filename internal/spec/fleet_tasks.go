package spec

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// InstallApproval is an approval to erase a server's disk, with what is known of the way there.
type InstallApproval struct {
	Server, Disk string
	Host         desired.Host
	HostKey      hostkey.Key
}

func writtenAt[T any](value T, at document.Position) optional[T] {
	return optional[T]{V: value, Node: &document.Node{At: at}, Valid: true}
}

// systemTasks returns the layer with the tasks that come of a server's install plan and desired system, or nil.
// Servers that are alike get the same layer, and so share their tasks in the plan.
func (b *taskBuilder) systemTasks(m member, model desired.FleetNode) *traits {
	erase := b.options.Install.Server == m.name
	if model.InstallPlan.Disk() == "" && model.DesiredSystem.IsZero() {
		return nil
	}
	key := digestOf(struct {
		Plan   desired.InstallPlan
		System desired.DesiredSystem
		Erase  bool
	}{model.InstallPlan, model.DesiredSystem, erase})
	if layer, known := b.systems[key]; known {
		return layer
	}
	layer := &traits{}
	if model.InstallPlan.Disk() != "" {
		layer.Tasks = append(layer.Tasks, b.installTask(m, model, erase))
	}
	if !model.DesiredSystem.IsZero() {
		layer.Tasks = append(layer.Tasks, b.systemTask(m.at, model))
	}
	b.systems[key] = layer
	return layer
}

// builtInUse takes parameters as names and values by turns, and leaves out the empty ones.
func (b *taskBuilder) builtInUse(name string, at document.Position, params ...string) taskUse {
	use := taskUse{Name: writtenAt(b.spell(identifier(name)), at), hasSettings: true}
	for pair := range slices.Chunk(params, 2) {
		if pair[1] != "" {
			use.Params = append(use.Params, document.Entry[param]{Key: pair[0], At: at, V: param{value: pair[1]}})
		}
	}
	return use
}

func (b *taskBuilder) installTask(m member, model desired.FleetNode, erase bool) taskUse {
	install, approval := model.InstallPlan, b.options.Install
	if !erase {
		return b.builtInUse(desired.InstallTask, m.at, "disk", install.Disk())
	}
	use := b.builtInUse(desired.InstallTask, m.at,
		"disk", install.Disk(), "approved_disk", approval.Disk, "disko_config_path", install.DiskoConfigPath,
		"flake_ref", cmp.Or(install.FlakeRef, model.DesiredSystem.FlakeRef), "configuration", cmp.Or(install.Configuration, model.DesiredSystem.Configuration),
		"user", approval.Host.SSH.User, "port", strconv.Itoa(approval.Host.SSH.Port), "host_key", string(approval.HostKey))
	use.Profile = writtenAt[identifier](desired.EraseProfile, m.at)
	key := b.merge(m).SSH.Key
	if key.Valid {
		use.Params = append(use.Params, document.Entry[param]{Key: "identity", At: m.at, V: param{secret: secretRef{File: key}}})
	}
	return use
}

func (b *taskBuilder) systemTask(at document.Position, model desired.FleetNode) taskUse {
	system := model.DesiredSystem
	use := b.builtInUse(desired.SystemTask, at,
		"flake_ref", cmp.Or(system.FlakeRef, model.InstallPlan.FlakeRef), "configuration", cmp.Or(system.Configuration, model.InstallPlan.Configuration),
		"store_path", system.StorePath, "switch_action", system.SwitchAction)
	use.RollbackOnFailure = writtenAt(system.RollbackOnFailure != nil && *system.RollbackOnFailure, at)
	if len(system.HealthCheck) > 0 {
		use.HealthCheck = writtenAt([]argument{}, at)
		for _, word := range system.HealthCheck {
			use.HealthCheck.V = append(use.HealthCheck.V, argument(word))
		}
	}
	return use
}

// listFor returns a server's tasks. Until it is installed, nothing else may run there: it would run in the installer.
func (b *taskBuilder) listFor(m member, model desired.FleetNode) []listing {
	layer := b.systemTasks(m, model)
	if layer == nil {
		return listTasks(m.layers)
	}
	listed := listTasks(append([]*traits{layer}, m.layers...))
	install := b.spell(desired.InstallTask)
	if len(listed) > 0 && listed[0].name == install {
		for i := range listed[1:] {
			listed[i+1].after = install
		}
	}
	return listed
}

// guard resolves what follows a task's install or update.
func (b *taskBuilder) guard(settings *taskSettings, task *desired.Task) (guard desired.Guard) {
	if len(settings.HealthCheck.V) > 0 {
		guard.HealthCheck, guard.HealthTimeout = texts(settings.HealthCheck.V), text.Duration(settings.HealthTimeout.Or(duration(time.Minute)))
	}
	if slices.ContainsFunc(task.Parts, func(part desired.Part) bool { return part.HasRollback }) {
		guard.RollbackOnFailure = settings.RollbackOnFailure.Or(true)
		if !task.Local {
			guard.ConfirmTimeout = text.Duration(settings.ConfirmTimeout.Or(durationOrZero(2 * time.Minute)))
		}
	} else if settings.RollbackOnFailure.V && len(task.Parts) > 0 {
		b.problems.Add(settings.RollbackOnFailure.At(), "%s has no rollback.sh; add one, or remove this", task.Name)
	}
	if settings.Reboot.V && !guard.IsZero() {
		b.problems.Add(settings.Reboot.At(), "a check or a rollback.sh cannot outlast a reboot; move the reboot of %s to a task of its own", task.Name)
	}
	return guard
}
