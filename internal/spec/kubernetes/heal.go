package kubernetes

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

const (
	defaultHealCooldown   = 45 * time.Second
	defaultHealGrace      = time.Minute
	defaultMaxHealActions = 20
)

// convertHeal returns nil if healing is off. The section is checked even then. namespaces are those of the gates.
func convertHeal(toggle schema.Toggle[schema.Heal], namespaces []string, problems *document.Problems) *desired.Heal {
	section := toggle.V
	critical := convertCriticalWorkloads(section.Critical, namespaces, problems)
	if !toggle.Enabled || !section.Enabled.Or(true) {
		return nil
	}
	return &desired.Heal{
		HealLimits: desired.HealLimits{
			Cooldown:   schema.DurationOr(section.Cooldown, defaultHealCooldown),
			MaxActions: int(section.MaxActions.Or(defaultMaxHealActions)),
		},
		Grace:    schema.DurationOr(section.Grace, defaultHealGrace),
		Critical: critical,
	}
}

func convertCriticalWorkloads(
	items []document.Value[schema.CriticalWorkload], namespaces []string, problems *document.Problems,
) []desired.CriticalWorkload {
	var critical []desired.CriticalWorkload
	seen := map[desired.Object]bool{}
	for _, item := range items {
		written := item.V.Workload
		workload := desired.Object(written.V)
		switch {
		case !written.IsSet():
			problems.Add(item.At(), "this names no workload; write {workload: NAMESPACE/KIND/NAME, replicas: 2}")
		case !written.Valid:
		case workload.Kind == desired.DaemonSet:
			problems.Add(written.At(), "a DaemonSet has no replicas to restore; name a deployment or a statefulset")
		case seen[workload]:
			problems.Add(written.At(), "%s is in this list twice; keep one", workload)
		case len(namespaces) > 0 && !slices.Contains(namespaces, workload.Namespace):
			problems.Add(written.At(), "%s is outside the namespaces that are checked; add %s to converge.namespaces",
				workload, workload.Namespace)
		default:
			seen[workload] = true
			critical = append(critical, desired.CriticalWorkload{Workload: workload, Replicas: int(item.V.Replicas.Or(1))})
		}
	}
	return critical
}
