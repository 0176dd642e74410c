package crdchange

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func version(name, properties string) string {
	const format = `{name: %s, served: true, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}`
	return fmt.Sprintf(format, name, properties)
}

func TestAChartMayOnlyAddToACRD(t *testing.T) {
	v1 := func(properties string) string { return "versions: [" + version("v1", properties) + "]" }
	const size = "size: {type: integer}"
	const name = "name: {type: string}"
	const webhook = ", conversion: {strategy: Webhook}"
	both := "versions: [" + version("v1", size) + ", " + version("v2", size) + "]"
	added := Change{Adds: true}
	blocked := func(obstacle string) Change { return Change{Adds: true, Obstacle: obstacle} }
	const removesSize = `also removes the field v1.size of type "integer"`

	for description, c := range map[string]struct {
		live, wanted string
		want         Change
	}{
		"a description": {v1(size), v1("size: {type: integer, description: new}"), Change{}},
		"a field":       {v1(size), v1(size + ", " + name), added},
		"a value":       {v1("mode: {enum: [a]}"), v1("mode: {enum: [a, b]}"), added},
		"a version":     {v1(size), both, added},
		"a field in a list of maps": {
			v1("all: {items: {additionalProperties: {properties: {" + size + "}}}}"),
			v1("all: {items: {additionalProperties: {properties: {" + size + ", " + name + "}}}}"),
			added,
		},
		"a field, with a webhook": {v1(size) + webhook, v1(size+", "+name) + webhook, added},
		"an older chart":          {v1(size + ", " + name), v1(name), Change{Obstacle: removesSize}},
		"a renamed field":         {v1(size), v1(name), blocked(removesSize)},
		"another type":            {v1(size), v1("size: {type: string}"), blocked(removesSize)},
		"fewer values": {
			v1("mode: {}"), v1("mode: {enum: [a]}"), blocked("also removes the other values of v1.mode"),
		},
		"a replaced version": {
			v1(size), "versions: [" + version("v2", size) + "]", blocked("also removes access to the version v1"),
		},
		"a schema for what was free": {
			v1("spec: {x-kubernetes-preserve-unknown-fields: true}"),
			v1("spec: {properties: {" + size + "}}"),
			blocked("also removes the unknown fields of v1.spec"),
		},
		"a version, with a webhook": {v1(size), both + webhook, blocked("its new version needs a conversion webhook")},
	} {
		var live, wanted apiextensionsv1.CustomResourceDefinitionSpec
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+c.live+"}"), &live))
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+c.wanted+"}"), &wanted))
		assert.Equal(t, c.want, Compare(live, wanted), description)
	}
}
