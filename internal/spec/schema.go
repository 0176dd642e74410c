package spec

import (
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/hostkey"
)

// The types in this file mirror the YAML. They are what users write, before inheritance.

type (
	optional[T any] = document.Value[T]
	named[T any]    = document.Map[T]
	reserved        = document.Unsupported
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
	Classes     named[traits]         `key:"classes"`
	Pools       named[pool]           `key:"pools"`
	Servers     named[server]         `key:"servers"`
	Tasks       named[taskSettings]   `key:"tasks"`
	Kubernetes  reserved              `key:"kubernetes"`
	DNS         reserved              `key:"dns"`
	Services    reserved              `key:"services"`
	Sync        reserved              `key:"sync"`
}

type temporalSection struct {
	Address   optional[hostPort] `key:"address"`
	Namespace optional[string]   `key:"namespace"`
}

type sshSection struct {
	User           optional[userName]    `key:"user"`
	Port           optional[port]        `key:"port"`
	Key            optional[localPath]   `key:"key"`
	WorkDir        optional[remotePath]  `key:"work_dir"`
	HostKey        optional[hostkey.Key] `key:"host_key"`
	KnownHosts     optional[localPath]   `key:"known_hosts"`
	ConnectTimeout optional[duration]    `key:"connect_timeout"`
	AuthorizedKeys reserved              `key:"authorized_keys"`
	Bastion        reserved              `key:"bastion"`
}

func (s sshSection) over(inherited sshSection) sshSection {
	return sshSection{
		User:           s.User.Over(inherited.User),
		Port:           s.Port.Over(inherited.Port),
		Key:            s.Key.Over(inherited.Key),
		WorkDir:        s.WorkDir.Over(inherited.WorkDir),
		HostKey:        s.HostKey.Over(inherited.HostKey),
		KnownHosts:     s.KnownHosts.Over(inherited.KnownHosts),
		ConnectTimeout: s.ConnectTimeout.Over(inherited.ConnectTimeout),
	}
}

type hetznerSection struct {
	Location optional[keyword] `key:"location"`
	Network  reserved          `key:"network"`
	Firewall reserved          `key:"firewall"`
}

// traits are what a class, a pool and a server can all say.
type traits struct {
	Type          optional[keyword]      `key:"type"`
	Image         optional[keyword]      `key:"image"`
	Location      optional[keyword]      `key:"location"`
	Role          optional[keyword]      `key:"role"`
	FailureDomain optional[identifier]   `key:"failure_domain"`
	Protect       optional[bool]         `key:"protect"`
	Parallel      optional[positive]     `key:"parallel_tasks"`
	Labels        named[labelValue]      `key:"labels"`
	SSH           sshSection             `key:"ssh"`
	Tasks         []taskUse              `key:"tasks"`
	SkipTasks     []optional[identifier] `key:"skip_tasks"`
	Volumes       reserved               `key:"volumes"`
	Firewall      reserved               `key:"firewall"`
}

// over inherits single values. Labels and tasks add up instead, layer by layer.
func (t *traits) over(inherited traits) traits {
	return traits{
		Type:          t.Type.Over(inherited.Type),
		Image:         t.Image.Over(inherited.Image),
		Location:      t.Location.Over(inherited.Location),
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
	RenamedFrom    optional[serverName] `key:"renamed_from"`
	traits
}

type taskSettings struct {
	DependsOn   optional[[]dependency] `key:"depends_on"`
	OnError     optional[onError]      `key:"on_error"`
	Retries     optional[retries]      `key:"retries"`
	RetryDelay  optional[duration]     `key:"retry_delay"`
	Timeout     optional[duration]     `key:"timeout"`
	Lock        optional[identifier]   `key:"lock"`
	RenamedFrom optional[identifier]   `key:"renamed_from"`
	Params      named[param]           `key:"params"`
}

func (t *taskSettings) over(inherited taskSettings) taskSettings {
	return taskSettings{
		DependsOn:   t.DependsOn.Over(inherited.DependsOn),
		OnError:     t.OnError.Over(inherited.OnError),
		Retries:     t.Retries.Over(inherited.Retries),
		RetryDelay:  t.RetryDelay.Over(inherited.RetryDelay),
		Timeout:     t.Timeout.Over(inherited.Timeout),
		Lock:        t.Lock.Over(inherited.Lock),
		RenamedFrom: t.RenamedFrom.Over(inherited.RenamedFrom),
		Params:      append(inherited.Params[:len(inherited.Params):len(inherited.Params)], t.Params...),
	}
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
	if document.Decode(node, "an item of "+key, (*fields)(u), problems) && !u.Name.Given() {
		problems.Add(node.At, "this task has no name; write {name: TASK, ...}")
	}
	return u.Name.Valid
}

// dependency is a task on the same server or, with a selector, on others.
type dependency struct {
	Task    optional[identifier] `key:"task"`
	Server  optional[string]     `key:"server"`
	Pool    optional[string]     `key:"pool"`
	Role    optional[keyword]    `key:"role"`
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
	case !d.Task.Given():
		problems.Add(node.At, "this dependency names no task; write {task: TASK, server: SERVER}")
	case d.selectors() > 1:
		problems.Add(node.At, "a dependency takes one of server, pool and role; list it once for each")
	case d.selectors() == 0 && d.Require.Given():
		problems.Add(d.Require.At(), "require counts servers; add a pool or a role, or remove it")
	default:
		return d.Task.Valid
	}
	return false
}

func (d *dependency) selectors() (count int) {
	for _, given := range []bool{d.Server.Given(), d.Pool.Given(), d.Role.Given()} {
		if given {
			count++
		}
	}
	return count
}
