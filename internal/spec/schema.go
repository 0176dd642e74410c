package spec

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
)

// The types in this file mirror the YAML. They are what users write, before inheritance.

type (
	optional[T any] = document.Value[T]
	named[T any]    = document.Map[T]
)

type file struct {
	Version     optional[int]         `key:"version"`
	Name        optional[label]       `key:"name"`
	Environment optional[identifier]  `key:"environment"`
	Temporal    temporalSection       `key:"temporal"`
	TaskPaths   []optional[localPath] `key:"task_paths"`
	SSH         sshSection            `key:"ssh"`
	Hetzner     hetznerSection        `key:"hetzner"`
	Parallel    optional[positive]    `key:"parallel_tasks"`
	Rollout     rolloutSection        `key:"rollout"`
	Classes     named[traits]         `key:"classes"`
	Pools       named[pool]           `key:"pools"`
	Servers     named[server]         `key:"servers"`
	Tasks       named[taskSettings]   `key:"tasks"`
	FloatingIPs named[floatingIP]     `key:"floating_ips"`
	Images      named[image]          `key:"images"`
	DNS         named[zoneSection]    `key:"dns"`
	Services    named[serviceSection] `key:"services"`
	Sync        syncSection           `key:"sync"`

	Kubernetes optional[kubernetesSection] `key:"kubernetes"`
	fleetSection
	Events eventsSection `key:"events"`
}

type temporalSection struct {
	Address   optional[hostPort] `key:"address"`
	Namespace optional[string]   `key:"namespace"`
}

// loginSection is what a host and a bastion can both say.
type loginSection struct {
	User        optional[userName]    `key:"user"`
	Port        optional[port]        `key:"port"`
	Key         optional[localPath]   `key:"key"`
	Certificate optional[localPath]   `key:"certificate"`
	Passphrase  optional[secretRef]   `key:"passphrase"`
	HostKey     optional[hostkey.Key] `key:"host_key"`
}

func (s loginSection) over(inherited loginSection) loginSection {
	// A certificate and a passphrase belong to the key beside them.
	if s.Key.IsSet() && inherited.Key.IsSet() {
		inherited.Certificate, inherited.Passphrase = optional[localPath]{}, optional[secretRef]{}
	}
	return loginSection{
		User:        s.User.Over(inherited.User),
		Port:        s.Port.Over(inherited.Port),
		Key:         s.Key.Over(inherited.Key),
		Certificate: s.Certificate.Over(inherited.Certificate),
		Passphrase:  s.Passphrase.Over(inherited.Passphrase),
		HostKey:     s.HostKey.Over(inherited.HostKey),
	}
}

type sshSection struct {
	loginSection
	Sudo           optional[bool]                  `key:"sudo"`
	IP             optional[addressKind]           `key:"ip"`
	WorkDir        optional[remotePath]            `key:"work_dir"`
	KnownHosts     optional[localPath]             `key:"known_hosts"`
	Config         optional[localPath]             `key:"config"`
	ConnectTimeout optional[duration]              `key:"connect_timeout"`
	AuthorizedKeys optional[[]optional[localPath]] `key:"authorized_keys"`
	Bastion        optional[bastionSection]        `key:"bastion"`
}

func (s sshSection) over(inherited sshSection) sshSection {
	return sshSection{
		loginSection:   s.loginSection.over(inherited.loginSection),
		Sudo:           s.Sudo.Over(inherited.Sudo),
		IP:             s.IP.Over(inherited.IP),
		WorkDir:        s.WorkDir.Over(inherited.WorkDir),
		KnownHosts:     s.KnownHosts.Over(inherited.KnownHosts),
		Config:         s.Config.Over(inherited.Config),
		ConnectTimeout: s.ConnectTimeout.Over(inherited.ConnectTimeout),
		AuthorizedKeys: s.AuthorizedKeys.Over(inherited.AuthorizedKeys),
		Bastion:        s.Bastion.Over(inherited.Bastion),
	}
}

// bastionSection with nothing in it means no bastion, whatever is inherited.
type bastionSection struct {
	Address optional[address] `key:"address"`
	Server  optional[string]  `key:"server"`
	loginSection
}

type rolloutSection struct {
	Batch       optional[batchSize] `key:"batch"`
	MaxFailures optional[int]       `key:"max_failures"`
}

func (r rolloutSection) over(inherited rolloutSection) rolloutSection {
	return rolloutSection{Batch: r.Batch.Over(inherited.Batch), MaxFailures: r.MaxFailures.Over(inherited.MaxFailures)}
}

// traits are what a class, a pool and a server can all say.
type traits struct {
	cloudTraits
	modelTraits
	Role          optional[role]         `key:"role"`
	FailureDomain optional[identifier]   `key:"failure_domain"`
	Protect       optional[bool]         `key:"protect"`
	Parallel      optional[positive]     `key:"parallel_tasks"`
	Labels        named[labelValue]      `key:"labels"`
	SSH           sshSection             `key:"ssh"`
	Tasks         []taskUse              `key:"tasks"`
	SkipTasks     []optional[identifier] `key:"skip_tasks"`
}

// over inherits single values. Labels and tasks add up instead, layer by layer.
func (t *traits) over(inherited traits) traits {
	return traits{
		cloudTraits: t.cloudTraits.over(inherited.cloudTraits), modelTraits: t.modelTraits.over(inherited.modelTraits),
		Role:          t.Role.Over(inherited.Role),
		FailureDomain: t.FailureDomain.Over(inherited.FailureDomain),
		Protect:       t.Protect.Over(inherited.Protect),
		Parallel:      t.Parallel.Over(inherited.Parallel),
		SSH:           t.SSH.over(inherited.SSH),
	}
}

type pool struct {
	Class       optional[string]     `key:"class"`
	Count       optional[int]        `key:"count"`
	Min         optional[int]        `key:"min"`
	Max         optional[int]        `key:"max"`
	Exclude     []optional[string]   `key:"exclude"`
	RenamedFrom optional[serverName] `key:"renamed_from"`
	traits
}

type server struct {
	Class          optional[string]     `key:"class"`
	Address        optional[address]    `key:"address"`
	PrivateAddress optional[address]    `key:"private_address"`
	MachineID      optional[machineID]  `key:"machine_id"`
	Hostname       optional[oneLine]    `key:"hostname"`
	Pool           optional[string]     `key:"pool"`
	RenamedFrom    optional[serverName] `key:"renamed_from"`
	traits
}
