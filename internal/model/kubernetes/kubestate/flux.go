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

// FluxObject is what matters of a Kustomization or a HelmRelease, in any version.
type FluxObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// FluxKind is all objects of one of Flux's kinds.
type FluxKind struct {
	Kind desired.Kind
	// CRD names the definition, and Defined says whether the cluster has it.
	CRD     string
	Defined bool
	Objects []FluxObject
}

// Flux is the verdict of the flux gate. One missing CRD is only warned of, since each of Flux's controllers is optional.
func Flux(kinds []FluxKind, ignore desired.Patterns) converge.CheckResult {
	var problems, undefined []string
	ready, suspended := 0, 0
	for _, kind := range kinds {
		if !kind.Defined {
			undefined = append(undefined, kind.CRD)
		}
		for _, o := range kind.Objects {
			name := desired.Object{Namespace: o.Namespace, Kind: kind.Kind, Name: o.Name}.String()
			lack := o.lack()
			switch {
			case ignore.Match(name) || o.DeletionTimestamp != nil:
			case o.Spec.Suspend:
				suspended++
			case lack == "":
				ready++
			default:
				problems = append(problems, name+lack)
			}
		}
	}
	if len(undefined) == len(kinds) {
		return converge.NewCheckResult("", []string{"Flux is not installed: the cluster lacks the CRDs " + strings.Join(undefined, " and ") + "; install it, or remove the flux gate"})
	}
	// Stalled objects come first: what waits for them would otherwise push them out of the reason.
	slices.Sort(problems)
	slices.SortStableFunc(problems, func(a, b string) int { return strings.Count(b, stalled) - strings.Count(a, stalled) })
	good := text.Count(ready, "object") + " ready"
	if suspended > 0 {
		good += fmt.Sprintf(", %d suspended", suspended)
	}
	verdict := converge.NewCheckResult(good, problems)
	for _, crd := range undefined {
		verdict.Warnings = append(verdict.Warnings, "the cluster lacks the CRD "+crd+", so the flux gate has none of those to wait for")
	}
	return verdict
}

const stalled = " is stalled: "

// lack ends the sentence that starts with the object's name, or is empty if it is ready.
func (o FluxObject) lack() string {
	// What a condition says of an earlier generation is no longer true.
	current := func(kind string) *metav1.Condition {
		condition := meta.FindStatusCondition(o.Status.Conditions, kind)
		if condition != nil && (condition.ObservedGeneration == o.Generation || condition.ObservedGeneration == 0 && o.Status.ObservedGeneration == o.Generation) {
			return condition
		}
		return nil
	}
	condition := current("Stalled")
	if condition != nil && condition.Status == metav1.ConditionTrue {
		return stalled + describe(condition)
	}
	ready := current("Ready")
	switch {
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return " is not ready: " + describe(ready)
	case ready == nil, o.Status.ObservedGeneration != 0 && o.Status.ObservedGeneration != o.Generation:
		return fmt.Sprintf(" has not been reconciled at generation %d", o.Generation)
	}
	return ""
}

func describe(condition *metav1.Condition) string {
	return strings.Trim(condition.Reason+": "+condition.Message, ": ")
}
