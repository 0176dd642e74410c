package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// throughBastion is the word for ssh.bastion in kubernetes.through.
const throughBastion = "bastion"

// KubernetesAccess is what the kubernetes section refers to on the operator's machine.
type KubernetesAccess struct {
	// Kubeconfig is empty if there is none, or if it is a task's output.
	Kubeconfig Secret
	// Bastion is set if the API is reached through ssh.bastion.
	Bastion Access
	// Delivery has the manifests and the charts.
	Delivery Delivery
}

// UseKubeconfig puts a file in the place of the spec's kubeconfig. A spec with no kubernetes section gets the defaults.
func (s *Spec) UseKubeconfig(file File) {
	if s.Desired.Kubernetes == nil {
		s.Desired.Kubernetes = new(loader).kubernetesDefaults(kubernetesSection{})
	}
	s.Desired.Kubernetes.Kubeconfig, s.Kubernetes.Kubeconfig = &desired.Kubeconfig{}, Secret{Kind: "file", Name: file.Path, At: file.At}
}

func (l *loader) kubernetesDefaults(section kubernetesSection) *desired.Kubernetes {
	return &desired.Kubernetes{
		Drain:           section.Drain.planned(),
		NodeLabelTiming: l.timing(timingSection{Timeout: section.ConnectTimeout}, 5*time.Minute),
		Gates:           desired.Gates{Stability: l.stabilityGate(section.Converge.Stability)},
	}
}

// addKubernetes needs the plan's servers and tasks.
func (l *loader) addKubernetes(tasks *library) {
	if !l.file.Kubernetes.Valid {
		return
	}
	section := l.file.Kubernetes.V
	k := l.kubernetesDefaults(section)
	l.spec.Desired.Kubernetes = k
	k.Context, k.APIServer = section.Context.V, string(section.APIServer.V)
	if section.APIServer.Valid && !strings.HasPrefix(strings.ToLower(k.APIServer), "https:") {
		l.problems.Add(section.APIServer.At(), "credentials go to the API only over TLS; start api_server with https://")
	}
	ref := section.Kubeconfig
	if ref.Valid {
		k.Kubeconfig, l.spec.Kubernetes.Kubeconfig = &desired.Kubeconfig{Output: tasks.producer(ref.V.output)}, l.secret(ref.V.secret)
	}
	l.addThrough(k, section.Through)
	l.addNodes(k, section)
	l.addGates(&k.Gates, section.Converge)
	k.Heal = l.heal(section.Heal)
	l.addDelivery(section)
}

// producer finds the one server whose output is meant.
func (lib *library) producer(written outputRef) *desired.OutputRef {
	if !written.Output.Valid {
		return nil
	}
	p, runners := &lib.spec.Desired, map[string][]int{}
	for i, server := range p.Servers {
		for _, task := range server.Tasks {
			runners[p.Tasks[task].Name] = append(runners[p.Tasks[task].Name], i)
		}
	}
	ref, found := (&taskBuilder{library: lib}).splitOutput(written.Output, runners)
	var names []string
	for _, i := range runners[ref.Task] {
		names = append(names, p.Servers[i].Name)
	}
	switch {
	case !found:
	case slices.Contains(names, written.Server.V):
		ref.Server = written.Server.V
	case written.Server.IsSet():
		lib.problems.Add(written.Server.At(), "%q is not a server that runs %s%s", written.Server.V, ref.Task, text.Suggest(written.Server.V, names))
	case len(names) == 1:
		ref.Server = names[0]
	default:
		lib.problems.Add(written.Output.At(), "%s run %s; say whose output you mean, such as with server: %s", text.Count(len(names), "server"), ref.Task, names[0])
	}
	return &ref
}

func (l *loader) addThrough(k *desired.Kubernetes, through optional[string]) {
	servers, bastion := l.spec.Desired.ServerNames(), l.file.SSH.Bastion.V
	switch {
	case !through.Valid:
	case slices.Contains(servers, through.V):
		k.ThroughServer = through.V
	case through.V != throughBastion:
		l.problems.Add(through.At(), "through names a server or the bastion, and there is no server %q%s", through.V, text.Suggest(through.V, append(servers, throughBastion)))
	case bastion.Server.Valid:
		k.ThroughServer = bastion.Server.V
	case !bastion.Address.IsSet():
		l.problems.Add(through.At(), "there is no ssh.bastion at the top level to go through; add one, or name a server")
	default:
		k.ThroughBastion = &desired.Bastion{Address: string(bastion.Address.V), Login: bastion.planned()}
		l.spec.Kubernetes.Bastion = l.access(l.file.SSH, through.At())
	}
}

func (l *loader) heal(section switched[healSection]) *desired.Heal {
	heal := &desired.Heal{
		HealLimits: desired.HealLimits{
			Cooldown:   text.Duration(section.V.Cooldown.Or(duration(45 * time.Second))),
			MaxActions: int(section.V.MaxActions.Or(20)),
		},
		Grace: text.Duration(section.V.Grace.Or(duration(time.Minute))),
	}
	namespaces := l.spec.Desired.Kubernetes.Gates.Namespaces
	for _, item := range section.V.Critical {
		workload := desired.Object(item.V.Workload.V)
		switch {
		case !item.V.Workload.IsSet():
			l.problems.Add(item.At(), "this names no workload; write {workload: NAMESPACE/KIND/NAME, replicas: 2}")
		case !item.V.Workload.Valid:
		case workload.Kind == desired.DaemonSet:
			l.problems.Add(item.V.Workload.At(), "a DaemonSet has no replicas to restore; name a deployment or a statefulset")
		case slices.ContainsFunc(heal.Critical, func(other desired.CriticalWorkload) bool { return other.Workload == workload }):
			l.problems.Add(item.V.Workload.At(), "%s stands twice in this list; keep one", workload)
		case len(namespaces) > 0 && !slices.Contains(namespaces, workload.Namespace):
			l.problems.Add(item.V.Workload.At(), "%s would never be looked at; add %s to converge.namespaces", workload, workload.Namespace)
		default:
			heal.Critical = append(heal.Critical, desired.CriticalWorkload{Workload: workload, Replicas: int(item.V.Replicas.Or(1))})
		}
	}
	if !section.On || !section.V.Enabled.Or(true) {
		return nil
	}
	return heal
}
