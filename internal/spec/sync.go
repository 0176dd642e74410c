package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

const longestProbe = 5 * time.Minute

type syncSection struct {
	Every  optional[duration] `key:"every"`
	Jitter optional[duration] `key:"jitter"`
	Repair optional[[]repair] `key:"repair"`
}

type repair desired.Repair

func (repair) choices() []string {
	return []string{string(desired.RepairPublication), string(desired.RepairNodeLabels), string(desired.RepairLabels), string(desired.RepairFirewall)}
}

func (r *repair) UnmarshalText(data []byte) error {
	word := taskdir.NormalizeName(strings.ToLower(string(data)))
	*r = repair(word)
	if !slices.Contains(r.choices(), word) {
		return fmt.Errorf("%q is not something that a sync can repair%s", data, text.Suggest(word, r.choices()))
	}
	return nil
}

func (l *loader) addSync() {
	section, sync := l.file.Sync, &l.spec.Desired.Sync
	sync.Every, sync.Jitter = text.Duration(section.Every.V), text.Duration(section.Jitter.Or(section.Every.V/10))
	every := time.Duration(section.Every.V)
	switch {
	case every%time.Second != 0:
		l.problems.Add(section.Every.At(), "a schedule counts in whole seconds; write every like 30s or 5m")
	case section.Jitter.Valid && !section.Every.IsSet():
		l.problems.Add(section.Jitter.At(), "there is no schedule to spread out; set sync.every, or remove jitter")
	case section.Every.Valid && sync.Jitter >= sync.Every:
		l.problems.Add(section.Jitter.At(), "jitter delays each sync by up to this much; make it less than every")
	}
	if section.Repair.Valid {
		sync.Repair = []desired.Repair{}
		for _, word := range sortedOnce(section.Repair.V) {
			sync.Repair = append(sync.Repair, desired.Repair(word))
		}
	}
}

type taskProbeSection struct {
	Kubernetes optional[workloadName] `key:"kubernetes"`
	Timeout    optional[duration]     `key:"timeout"`
	Enabled    optional[bool]         `key:"enabled"`
}

func (p taskProbeSection) over(inherited taskProbeSection) taskProbeSection {
	return taskProbeSection{Kubernetes: p.Kubernetes.Over(inherited.Kubernetes), Timeout: p.Timeout.Over(inherited.Timeout), Enabled: p.Enabled.Over(inherited.Enabled)}
}

// taskProbe prefers what the spec names to a probe.sh, and that to the usual workload of a task of this name.
func (l *loader) taskProbe(name string, section taskProbeSection, folders []*tasksource.Folder) desired.TaskProbe {
	if !section.Enabled.Or(true) {
		return desired.TaskProbe{}
	}
	timeout := section.Timeout.Or(duration(30 * time.Second))
	if time.Duration(timeout) > longestProbe {
		l.problems.Add(section.Timeout.At(), "a probe only looks, and holds up the whole sync; give it at most %s", text.Duration(longestProbe))
	}
	probe := desired.TaskProbe{Workload: desired.Object(section.Kubernetes.V)}
	if slices.ContainsFunc(folders, func(folder *tasksource.Folder) bool { return slices.ContainsFunc(folder.Files, taskdir.File.IsProbe) }) {
		probe.ScriptTimeout = text.Duration(timeout)
	}
	if probe == (desired.TaskProbe{}) {
		probe.Workload = usualWorkload(name)
	}
	return probe
}

func usualWorkload(task string) desired.Object {
	return map[string]desired.Object{
		"cilium":         {Namespace: "kube-system", Kind: desired.DaemonSet, Name: "cilium"},
		"hetzner_csi":    {Namespace: "kube-system", Kind: desired.Deployment, Name: "hcloud-csi-controller"},
		"democratic_csi": {Namespace: "democratic-csi", Kind: desired.Deployment, Name: "democratic-csi-controller"},
		"coredns":        {Namespace: "kube-system", Kind: desired.Deployment, Name: "coredns"},
	}[taskdir.NormalizeName(task)]
}
