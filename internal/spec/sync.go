package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/suggest"
	"github.com/slipway/slipway/internal/taskdir"
	"github.com/slipway/slipway/internal/text"
)

const longestProbe = 5 * time.Minute

type syncSection struct {
	Every  optional[duration] `key:"every"`
	Jitter optional[duration] `key:"jitter"`
	Repair optional[[]repair] `key:"repair"`
}

type repair plan.Repair

func (repair) choices() []string {
	return []string{string(plan.RepairPublication), string(plan.RepairNodeLabels), string(plan.RepairLabels), string(plan.RepairFirewall)}
}

func (r *repair) UnmarshalText(data []byte) error {
	word := taskdir.Fold(strings.ToLower(string(data)))
	if *r = repair(word); !slices.Contains(r.choices(), word) {
		return fmt.Errorf("%q is not something that a sync can repair%s", data, suggest.Hint(word, r.choices()))
	}
	return nil
}

func (l *loader) addSync() {
	section, sync := l.file.Sync, &l.spec.Plan.Sync
	sync.Every, sync.Jitter = text.Duration(section.Every.V), text.Duration(section.Jitter.Or(section.Every.V/10))
	switch every := time.Duration(section.Every.V); {
	case every%time.Second != 0:
		l.problems.Add(section.Every.At(), "a schedule counts in whole seconds; write every like 30s or 5m")
	case section.Jitter.Valid && !section.Every.Given():
		l.problems.Add(section.Jitter.At(), "there is no schedule to spread out; set sync.every, or remove jitter")
	case section.Every.Valid && sync.Jitter >= sync.Every:
		l.problems.Add(section.Jitter.At(), "jitter delays each sync by up to this much; make it less than every")
	}
	if section.Repair.Valid {
		sync.Repair = []plan.Repair{}
		for _, word := range sortedOnce(section.Repair.V) {
			sync.Repair = append(sync.Repair, plan.Repair(word))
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
func (l *loader) taskProbe(name string, section taskProbeSection, folders []*taskdir.Folder) plan.TaskProbe {
	if !section.Enabled.Or(true) {
		return plan.TaskProbe{}
	}
	timeout := section.Timeout.Or(duration(30 * time.Second))
	if time.Duration(timeout) > longestProbe {
		l.problems.Add(section.Timeout.At(), "a probe only looks, and holds up the whole sync; give it at most %s", text.Duration(longestProbe))
	}
	probe := plan.TaskProbe{Workload: plan.Object(section.Kubernetes.V)}
	if slices.ContainsFunc(folders, func(folder *taskdir.Folder) bool { return slices.ContainsFunc(folder.Files, taskdir.File.IsProbe) }) {
		probe.ScriptTimeout = text.Duration(timeout)
	}
	if probe == (plan.TaskProbe{}) {
		probe.Workload = usualWorkload(name)
	}
	return probe
}

func usualWorkload(task string) plan.Object {
	return map[string]plan.Object{
		"cilium":         {Namespace: "kube-system", Kind: plan.DaemonSet, Name: "cilium"},
		"hetzner_csi":    {Namespace: "kube-system", Kind: plan.Deployment, Name: "hcloud-csi-controller"},
		"democratic_csi": {Namespace: "democratic-csi", Kind: plan.Deployment, Name: "democratic-csi-controller"},
		"coredns":        {Namespace: "kube-system", Kind: plan.Deployment, Name: "coredns"},
	}[taskdir.Fold(task)]
}
