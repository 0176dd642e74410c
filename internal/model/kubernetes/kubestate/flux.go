package kubestate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// FluxObject has what is read of a Kustomization or a HelmRelease, in any version of Flux.
type FluxObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
		// LastHandledResetAt is the last reset that Flux has seen. Only a HelmRelease has it.
		LastHandledResetAt string `json:"lastHandledResetAt"`
	} `json:"status"`
}

// FluxKind holds all objects of one of Flux's kinds.
type FluxKind struct {
	Kind desired.Kind
	// CRD is the name of the kind's CustomResourceDefinition, and IsInstalled says whether the cluster has it.
	CRD         string
	IsInstalled bool
	Objects     []FluxObject
}

// CheckFlux checks the flux gate: every object that is not ignored or suspended must be ready. Each of Flux's
// controllers is optional, so a missing CRD is only a warning, unless all are missing.
func CheckFlux(kinds []FluxKind, ignore desired.Patterns) converge.CheckResult {
	var missingCRDs []string
	var tally fluxTally
	for _, kind := range kinds {
		if !kind.IsInstalled {
			missingCRDs = append(missingCRDs, kind.CRD)
		}
		for _, object := range kind.Objects {
			name := desired.Object{Namespace: object.Namespace, Kind: kind.Kind, Name: object.Name}
			if !ignore.Match(name.String()) && object.DeletionTimestamp == nil {
				tally.add(name, object)
			}
		}
	}

	if len(missingCRDs) == len(kinds) {
		problem := "Flux is not installed: the cluster lacks the CRDs " + strings.Join(missingCRDs, " and ") +
			"; install it, or remove the flux gate"
		return converge.NewCheckResult("", []string{problem})
	}

	result := tally.result()
	for _, crd := range missingCRDs {
		warning := "the cluster lacks the CRD " + crd + ", so the flux gate has none of those to wait for"
		result.Warnings = append(result.Warnings, warning)
	}
	return result
}

// fluxTally sorts objects by their state.
type fluxTally struct {
	ready     int
	suspended int
	// stalled and waiting describe the objects that keep the gate from passing.
	stalled []string
	waiting []string
}

func (t *fluxTally) add(target desired.Object, object FluxObject) {
	name := target.String()
	ready := object.currentCondition("Ready")
	observed := object.Status.ObservedGeneration
	isStatusOutdated := observed != 0 && observed != object.Generation

	switch {
	case object.Spec.Suspend:
		t.suspended++
	case object.stalledCondition() != nil:
		t.stalled = append(t.stalled, name+" is stalled: "+object.describeStall(target.Kind))
	case ready != nil && ready.Status != metav1.ConditionTrue:
		t.waiting = append(t.waiting, name+" is not ready: "+describeCondition(ready))
	case ready == nil || isStatusOutdated:
		t.waiting = append(t.waiting, fmt.Sprintf("%s has not been reconciled at generation %d", name, object.Generation))
	default:
		t.ready++
	}
}

func (t *fluxTally) result() converge.CheckResult {
	healthyReason := text.Count(t.ready, "object") + " ready"
	if t.suspended > 0 {
		healthyReason += fmt.Sprintf(", %d suspended", t.suspended)
	}
	// Stalled objects come first. The objects that depend on them would otherwise push them out of the reason.
	slices.Sort(t.stalled)
	slices.Sort(t.waiting)
	return converge.NewCheckResult(healthyReason, slices.Concat(t.stalled, t.waiting))
}

// stalledCondition returns nil unless the object's current generation is stalled.
func (o FluxObject) stalledCondition() *metav1.Condition {
	stalled := o.currentCondition("Stalled")
	if stalled == nil || stalled.Status != metav1.ConditionTrue {
		return nil
	}
	return stalled
}

// describeStall adds the cause of a stall that only says how many attempts have failed, and how to try again.
func (o FluxObject) describeStall(kind desired.Kind) string {
	description := describeCondition(o.stalledCondition())
	if kind != desired.HelmRelease || !o.needsReset() {
		return description
	}
	if o.hasPendingReset() {
		return description + "; Flux has yet to act on its reset"
	}

	ready := o.currentCondition("Ready")
	if ready != nil && ready.Status == metav1.ConditionFalse {
		description += "; " + describeCondition(ready)
	}
	const advice = "%s; to try again, run: flux -n %s reconcile helmrelease %s --reset"
	return fmt.Sprintf(advice, description, o.Namespace, o.Name)
}

// currentCondition returns nil if the condition is absent, or describes an earlier generation of the object.
func (o FluxObject) currentCondition(conditionType string) *metav1.Condition {
	condition := meta.FindStatusCondition(o.Status.Conditions, conditionType)
	if condition == nil {
		return nil
	}
	if condition.ObservedGeneration == o.Generation {
		return condition
	}
	// A condition that names no generation belongs to that of the status.
	if condition.ObservedGeneration == 0 && o.Status.ObservedGeneration == o.Generation {
		return condition
	}
	return nil
}

func describeCondition(condition *metav1.Condition) string {
	return strings.Trim(condition.Reason+": "+condition.Message, ": ")
}
