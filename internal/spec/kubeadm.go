package spec

import (
	"cmp"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
)

// nodeTask is the task that makes a server a node, where the spec has a kubernetes.version.
const nodeTask = "kubeadm"

// kubeadmSection is the part of the kubernetes section about a cluster that Slipway builds.
type kubeadmSection struct {
	Version optional[kubernetesVersion] `key:"version"`
	API     optional[string]            `key:"api"`
	Drain   drainSection                `key:"drain"`
	Backups optional[backupsSection]    `key:"backups"`
}

type drainSection struct {
	Timeout      optional[duration] `key:"timeout"`
	Force        optional[bool]     `key:"force"`
	ReadyTimeout optional[duration] `key:"ready_timeout"`
}

type backupsSection struct {
	Every      optional[duration]    `key:"every"`
	Keep       optional[backupCount] `key:"keep"`
	Folder     optional[localPath]   `key:"folder"`
	Server     optional[string]      `key:"server"`
	Recipients []ageRecipient        `key:"recipients"`
}

type kubernetesVersion string

func (v *kubernetesVersion) UnmarshalText(data []byte) error {
	version, err := kubeadm.ParseVersion(string(data))
	*v = kubernetesVersion(version)
	return err
}

type backupCount int

func (c *backupCount) UnmarshalText(data []byte) error {
	return parseRange(c, data, 1, 10_000, "a number of backups")
}

type ageRecipient string

func (r *ageRecipient) UnmarshalText(data []byte) error {
	// The text is not repeated, since it may be the private half.
	if _, err := age.ParseX25519Recipient(string(data)); err != nil {
		return errors.New("this is not an age public key; write the one that starts with age1, from age-keygen")
	}
	*r = ageRecipient(data)
	return nil
}

// addNodeTasks gives the node task its version, and its order: one control plane after another, and then all workers.
func (b *taskBuilder) addNodeTasks() {
	section, p := b.file.Kubernetes.V.kubeadmSection, &b.spec.Desired
	if !section.Version.Valid || b.options.Image != "" {
		return
	}
	var controlPlanes, workers []desired.TaskInstance
	for _, slot := range p.TaskInstances() {
		host := &p.Servers[slot.Server].Host
		if p.TaskAt(slot).Name != nodeTask {
			continue
		}
		host.Node = (&desired.KubeadmNode{Task: nodeTask, Name: host.Name, Version: string(section.Version.V)})
		if host.Hetzner != nil {
			host.Node.Name = desired.HetznerName(p.Name, host.Name)
		}
		if host.IsControlPlane() {
			controlPlanes = append(controlPlanes, slot)
		} else {
			workers = append(workers, slot)
		}
	}
	if len(controlPlanes) == 0 {
		b.problems.Add(section.Version.At(), "no server with the role %s has the task %s, so there would be no cluster; add it to one, or remove version", desired.RoleControlPlane, nodeTask)
		return
	}
	all := desired.Barrier{Task: nodeTask, Label: "the control planes", Required: len(controlPlanes)}
	for i, slot := range controlPlanes {
		var before *desired.Barrier
		if i > 0 {
			before = &desired.Barrier{Task: nodeTask, Label: "the control planes before it", Servers: slices.Clone(all.Servers), Required: i}
		}
		b.specialise([]desired.TaskInstance{slot}, before, string(section.Version.V))
		all.Servers = append(all.Servers, slot.Server)
	}
	b.specialise(workers, &all, string(section.Version.V))
}

// specialise gives the slots copies of their tasks, which have the version and wait for the barrier.
func (b *taskBuilder) specialise(slots []desired.TaskInstance, barrier *desired.Barrier, version string) {
	p, copies := &b.spec.Desired, map[int]int{}
	for _, slot := range slots {
		index := &p.Servers[slot.Server].Tasks[slot.Position]
		if _, copied := copies[*index]; !copied {
			task, settings := p.Tasks[*index], b.settings[*index]
			at := slices.IndexFunc(task.Params, func(param desired.Param) bool { return strings.EqualFold(param.Name, "version") })
			if at >= 0 {
				b.problems.Add(settings.Params[at].At, "%s gets its version from kubernetes.version; remove this", nodeTask)
			}
			task.Params, task.Drain = append(slices.Clone(task.Params), desired.Param{Name: "version", Value: version}), true
			task.Content = digestOf([]string{string(task.Content), version})
			if barrier != nil {
				task.Awaits = append(slices.Clone(task.Awaits), len(p.Barriers))
			}
			copies[*index], p.Tasks, b.settings = len(p.Tasks), append(p.Tasks, task), append(b.settings, settings)
		}
		*index = copies[*index]
	}
	if barrier != nil && len(slots) > 0 {
		p.Barriers = append(p.Barriers, *barrier)
	}
}

// addKubeadm needs the plan's services.
func (l *loader) addKubeadm() {
	section, k := l.file.Kubernetes.V.kubeadmSection, l.spec.Desired.Kubernetes
	if k == nil {
		return
	}
	if !section.Version.IsSet() {
		at := cmp.Or(section.API.At(), section.Backups.At())
		if at.Line > 0 {
			l.problems.Add(at, "this is for a cluster that Slipway builds; add kubernetes.version, or remove it")
		}
		return
	}
	if k.Kubeconfig == nil {
		k.Kubeconfig = &desired.Kubeconfig{Output: &desired.OutputRef{Task: nodeTask, Name: desired.KubeconfigOutput}}
	}
	service, endpoint := l.api(section)
	for _, server := range l.spec.Desired.Servers {
		if server.Node != nil {
			server.Node.APIService, server.Node.Endpoint = service, endpoint
		}
	}
	if section.Backups.Valid {
		k.Backups = l.backups(section.Backups)
	}
}

// api takes a word with a colon for an address, and any other for a service.
func (l *loader) api(section kubeadmSection) (service, endpoint string) {
	written, p := section.API, &l.spec.Desired
	if !written.Valid {
		l.problems.Add(section.Version.At(), "the API needs an address that outlasts any control plane; set kubernetes.api to a service with a load balancer, or to HOST:PORT")
		return "", ""
	}
	host, number, err := net.SplitHostPort(written.V)
	if strings.Contains(written.V, ":") {
		if err != nil || new(address).UnmarshalText([]byte(host)) != nil || new(port).UnmarshalText([]byte(number)) != nil {
			l.problems.Add(written.At(), "%q is not a host and a port; write one like api.example.com:6443", written.V)
		}
		return "", written.V
	}
	var names []string
	for _, service := range p.Services {
		names = append(names, service.Name)
		if service.Name == written.V {
			l.checkAPIService(service, written.At())
			return service.Name, ""
		}
	}
	if !slices.Contains(l.file.Services.Keys(), written.V) {
		l.problems.Add(written.At(), "unknown service %q%s", written.V, hintOr(written.V, names, "define it under services, or write HOST:PORT"))
	}
	return "", ""
}

func (l *loader) checkAPIService(service desired.Service, at document.Position) {
	balancer := service.Balancer
	if balancer == nil || balancer.Provider != desired.ProviderHetzner || balancer.Protocol != desired.TCP && balancer.Protocol != desired.HTTPS {
		l.problems.Add(at, "service %s needs a Hetzner load_balancer that passes TCP through; for any other way to the API, write its HOST:PORT here", service.Name)
	}
	for _, server := range l.spec.Desired.Servers {
		if server.IsControlPlane() != slices.ContainsFunc(service.Instances, func(i desired.Instance) bool { return i.Server == server.Name }) {
			l.problems.Add(at, "the instances of service %s must be just the control planes, and %s is one but not the other; write instances: {role: control-plane}", service.Name, server.Name)
			return
		}
	}
}

func (l *loader) backups(written optional[backupsSection]) *desired.Backups {
	section, servers := written.V, l.spec.Desired.ServerNames()
	backups := &desired.Backups{Every: text.Duration(section.Every.V), Keep: int(section.Keep.Or(14)), Server: section.Server.V, Folder: string(section.Folder.V)}
	for _, recipient := range section.Recipients {
		backups.Recipients = append(backups.Recipients, string(recipient))
	}
	switch {
	case !section.Folder.IsSet():
		l.problems.Add(written.At(), "backups need a folder; add one, on the worker or on the host that server names")
	case section.Every.Valid && time.Duration(section.Every.V) < time.Second:
		l.problems.Add(section.Every.At(), "a Schedule fires at most once a second; write an interval like 6h")
	case !section.Server.Valid:
		// The worker has another working directory.
		backups.Folder, _ = filepath.Abs(l.locate(section.Folder).Path)
	case !slices.Contains(servers, backups.Server):
		l.problems.Add(section.Server.At(), "unknown server %q%s", backups.Server, hintOr(backups.Server, servers, "add it under servers, with its address"))
	default:
		// SFTP starts in the login user's home.
		backups.Folder = strings.TrimPrefix(backups.Folder, "~/")
	}
	return backups
}

func (s drainSection) planned() desired.Drain {
	return desired.Drain{Timeout: text.Duration(s.Timeout.Or(duration(5 * time.Minute))), Force: s.Force.V, ReadyTimeout: text.Duration(s.ReadyTimeout.Or(duration(5 * time.Minute)))}
}
