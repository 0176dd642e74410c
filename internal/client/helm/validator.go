package helm

import (
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/kubectl/pkg/validation"
)

// validatorFactory validates a chart's objects as Helm does, without reading the API's OpenAPI documents.
//
// Helm downloads and parses megabytes of those for each revision and each hook, only to learn that the API can validate
// fields itself, and then checks nothing but apiVersion and kind. Every API since Kubernetes 1.25 can.
type validatorFactory struct{ kube.Factory }

// Validator implements kube.Factory.
func (f validatorFactory) Validator(directive string) (validation.Schema, error) {
	clientSide, err := f.Factory.Validator(directive)
	if err != nil || directive == metav1.FieldValidationIgnore {
		return clientSide, err
	}
	return validation.NewParamVerifyingSchema(clientSide, fieldValidationSupport{}, directive), nil
}

// fieldValidationSupport implements resource.Verifier.
type fieldValidationSupport struct{}

// HasSupport fails only for a List, which the API never sees.
func (fieldValidationSupport) HasSupport(kind schema.GroupVersionKind) error {
	if kind.Kind == "List" {
		return resource.NewParamUnsupportedError(kind, resource.QueryParamFieldValidation)
	}
	return nil
}
