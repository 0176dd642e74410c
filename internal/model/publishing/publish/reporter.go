package publish

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// maxServiceErrors is how many errors the state keeps for each service.
const maxServiceErrors = 3

// reporter builds the report of one pass, and remembers which services the pass has not fully reconciled.
type reporter struct {
	report Report
	// state gets a copy of each service's first errors, for slipway status.
	state *State
	// incomplete names the services of which something has failed or was skipped. Their old resources must stay.
	incomplete []string
}

// addOutcome reports the outcome of a request for a resource. It returns the error, shortened for the state, or "".
func (r *reporter) addOutcome(service string, kind Kind, name string, outcome Outcome) string {
	for _, change := range outcome.Changes {
		change.Service = service
		change.Detail = text.Line(change.Detail, maxLine)
		if len(r.report.Changes) < maxChanges {
			r.report.Changes = append(r.report.Changes, change)
		}
	}
	r.report.Monthly += outcome.Monthly
	for _, warning := range outcome.Warnings {
		r.addWarning("%s: %s %s: %s", service, kind, name, warning)
	}

	if outcome.Error == "" {
		return ""
	}

	message := text.Line(outcome.Error, maxLine)
	problem := fmt.Sprintf("%s %s: %s", kind, name, message)
	r.addError(service, problem)
	r.report.LacksCertificate = r.report.LacksCertificate || outcome.LacksCertificate
	if outcome.Unsupported {
		addLine(&r.report.Refusals, "%s: %s", service, problem)
	}
	return message
}

func (r *reporter) addError(serviceName, problem string) {
	addLine(&r.report.Errors, "%s: %s", serviceName, problem)
	r.markIncomplete(serviceName)

	service := r.state.findService(serviceName)
	if service != nil && len(service.Errors) < maxServiceErrors {
		addLine(&service.Errors, "%s", problem)
	}
}

func (r *reporter) addWarning(format string, args ...any) {
	addLine(&r.report.Warnings, format, args...)
}

func (r *reporter) markIncomplete(service string) {
	r.incomplete = append(r.incomplete, service)
}

// incompleteServices returns the services that are incomplete so far. Later errors do not change the result.
func (r *reporter) incompleteServices() []string {
	return slices.Clone(r.incomplete)
}

// deletedBalancers returns the Hetzner IDs of the load balancers whose deletion has been reported so far.
func (r *reporter) deletedBalancers() []int64 {
	var ids []int64
	for _, change := range r.report.Changes {
		if change.Kind == KindBalancer && change.Action == Delete && change.ID != 0 {
			ids = append(ids, change.ID)
		}
	}
	return ids
}
