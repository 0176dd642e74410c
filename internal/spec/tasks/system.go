package tasks

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/servers"
)

// InstallApproval is the user's approval to erase a server's disk, and says how the installer reaches that server.
type InstallApproval struct {
	Server  string
	Disk    string
	Host    desired.Host
	HostKey hostkey.Key
}

// systemTasks creates the built-in tasks that carry out a server's install_plan and desired_system.
type systemTasks struct {
	names    taskNames
	approval InstallApproval
	// layers has the task list for each distinct combination of settings. Servers that are alike get the same list, and
	// so share their tasks in the desired state.
	layers map[digest.Digest]*schema.Traits
}

func newSystemTasks(names taskNames, approval InstallApproval) *systemTasks {
	return &systemTasks{names: names, approval: approval, layers: map[digest.Digest]*schema.Traits{}}
}

// listWith returns the combined task list of a member, which starts with its built-in tasks if it has any.
func (s *systemTasks) listWith(m *servers.Member, node desired.FleetNode) []listItem {
	if node.InstallPlan.Disk() == "" && node.DesiredSystem.IsZero() {
		return combineLists(m.Layers()...)
	}
	layers := append([]*schema.Traits{s.layer(m, node)}, m.Layers()...)
	list := combineLists(layers...)

	// Every other task waits for the install, because before it the task would run in the installer.
	install := s.names.canonical(desired.InstallTask)
	if len(list) > 0 && list[0].name == install {
		for i := 1; i < len(list); i++ {
			list[i].after = install
		}
	}
	return list
}

func (s *systemTasks) layer(m *servers.Member, node desired.FleetNode) *schema.Traits {
	isApproved := s.approval.Server == m.Name
	key := digestOfJSON(struct {
		InstallPlan   desired.InstallPlan
		DesiredSystem desired.System
		IsApproved    bool
	}{node.InstallPlan, node.DesiredSystem, isApproved})
	if layer, ok := s.layers[key]; ok {
		return layer
	}

	layer := &schema.Traits{}
	disk := node.InstallPlan.Disk()
	if disk != "" && isApproved {
		layer.Tasks = append(layer.Tasks, s.eraseTask(m, node))
	} else if disk != "" {
		layer.Tasks = append(layer.Tasks, s.newUse(desired.InstallTask, m.At, map[string]string{"disk": disk}))
	}
	if !node.DesiredSystem.IsZero() {
		layer.Tasks = append(layer.Tasks, s.switchTask(m, node))
	}
	s.layers[key] = layer
	return layer
}

// eraseTask erases the disk and installs. Without an approval, the same task only checks that this has been done.
func (s *systemTasks) eraseTask(m *servers.Member, node desired.FleetNode) schema.TaskUse {
	install := node.InstallPlan
	use := s.newUse(desired.InstallTask, m.At, map[string]string{
		"disk":              install.Disk(),
		"approved_disk":     s.approval.Disk,
		"disko_config_path": install.DiskoConfigPath,
		"flake_ref":         cmp.Or(install.FlakeRef, node.DesiredSystem.FlakeRef),
		"configuration":     cmp.Or(install.Configuration, node.DesiredSystem.Configuration),
		"user":              s.approval.Host.SSH.User,
		"port":              strconv.Itoa(s.approval.Host.SSH.Port),
		"host_key":          string(s.approval.HostKey),
	})
	use.Profile = document.ValueAt[schema.Identifier](desired.EraseProfile, m.At)

	loginKey := m.Traits.SSH.Key
	if loginKey.Valid {
		identity := schema.Param{Secret: schema.SecretRef{File: loginKey}}
		use.Params = append(use.Params, document.Entry[schema.Param]{Key: "identity", At: m.At, V: identity})
	}
	return use
}

// switchTask switches a NixOS host to its desired system.
func (s *systemTasks) switchTask(m *servers.Member, node desired.FleetNode) schema.TaskUse {
	system := node.DesiredSystem
	use := s.newUse(desired.SystemTask, m.At, map[string]string{
		"flake_ref":     cmp.Or(system.FlakeRef, node.InstallPlan.FlakeRef),
		"configuration": cmp.Or(system.Configuration, node.InstallPlan.Configuration),
		"store_path":    system.StorePath,
		"switch_action": system.SwitchAction,
	})

	section := m.Traits.DesiredSystem.V
	use.RollbackOnFailure = document.ValueAt(section.RollbackOnFailure.Or(false), m.At)
	if len(section.HealthCheck.V) > 0 {
		use.HealthCheck = document.ValueAt(section.HealthCheck.V, m.At)
	}
	return use
}

// newUse returns a list item as if it had been written at a position. It leaves out the parameters that are empty.
func (s *systemTasks) newUse(name schema.Identifier, at document.Position, params map[string]string) schema.TaskUse {
	use := schema.TaskUse{Name: document.ValueAt(s.names.canonical(name), at), HasSettings: true}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if params[key] != "" {
			param := schema.Param{Value: params[key]}
			use.Params = append(use.Params, document.Entry[schema.Param]{Key: key, At: at, V: param})
		}
	}
	return use
}
