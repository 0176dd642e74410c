package crdchange

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func version(name, properties string) string {
	const format = `{name: %s, served: true, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}`
	return fmt.Sprintf(format, name, properties)
}

func v1(properties string) string { return "versions: [" + version("v1", properties) + "]" }

func definition(t *testing.T, spec, chart string) Definition {
	t.Helper()
	parsed := Definition{Chart: ParseChart(chart)}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &parsed.Spec))
	return parsed
}

func TestAChartMayAddToACRDButRemoveNothing(t *testing.T) {
	const size = "size: {type: integer}"
	const name = "name: {type: string}"
	const webhook = ", conversion: {strategy: Webhook}"
	both := "versions: [" + version("v1", size) + ", " + version("v2", size) + "]"
	added := Change{Reason: "the chart adds to it"}
	blocked := func(obstacle string) Change { return Change{Reason: added.Reason, Obstacle: obstacle} }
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
		"an older chart":          {v1(size + ", " + name), v1(name), Change{}},
		"a renamed field":         {v1(size), v1(name), blocked(removesSize)},
		"another type":            {v1(size), v1("size: {type: string}"), blocked(removesSize)},
		"fewer values": {
			v1("mode: {}"), v1("mode: {enum: [a]}, " + name), blocked("also removes the other values of v1.mode"),
		},
		"a replaced value": {
			v1("mode: {enum: [a]}"), v1("mode: {enum: [b]}"), blocked(`also removes the value "a" of v1.mode`),
		},
		"no more nulls": {
			v1("mode: {nullable: true}"), v1("mode: {}, " + name), blocked("also removes the value null of v1.mode"),
		},
		"a field, and no more enum": {v1("mode: {enum: [a]}"), v1("mode: {}, " + name), added},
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
		assert.Equal(t, c.want, Compare(definition(t, c.live, ""), definition(t, c.wanted, "shop/1.0.0")), description)
	}
}

const loosens = "the chart loosens its rules"

func TestALooserRuleIsAReasonAndAStricterOneIsNot(t *testing.T) {
	for strict, loose := range map[string]string{
		"required: [a, b]":                            "required: [a]",
		"required: [a], properties: {a: {}}":          "required: [a], properties: {a: {default: 1}}",
		"enum: [a]":                                   "",
		"maximum: 1":                                  "maximum: 2",
		"maximum: 1, exclusiveMaximum: true":          "maximum: 1",
		"minLength: 2":                                "minLength: 1",
		"items: {maxLength: 0}":                       "items: {}",
		"pattern: ^a":                                 "",
		"nullable: false":                             "nullable: true",
		"oneOf: [{required: [a]}]":                    "",
		"x-kubernetes-list-type: set":                 "x-kubernetes-list-type: atomic",
		"x-kubernetes-validations: [{rule: self.ok}]": "",
	} {
		strictCRD := definition(t, v1("spec: {"+strict+"}"), "shop/1.0.0")
		looseCRD := definition(t, v1("spec: {"+loose+"}"), "shop/1.0.0")
		assert.Equal(t, Change{Reason: loosens}, Compare(strictCRD, looseCRD), strict)
		assert.Zero(t, Compare(looseCRD, strictCRD), strict)
		assert.Zero(t, Compare(strictCRD, strictCRD), strict)
	}
}

func TestOnlyTheChartThatMadeARuleLoosensIt(t *testing.T) {
	wanted := definition(t, v1("mode: {}"), "shop/1.9.0")
	for liveChart, want := range map[string]Change{
		"shop/1.8.0":  {Reason: loosens},
		"shop/1.9.0":  {Reason: loosens},
		"shop/1.10.0": {},
		"other/1.0.0": {Reason: loosens, Obstacle: "they come from the chart other"},
		"":            {Reason: loosens, Obstacle: "they may come from a newer chart"},
	} {
		assert.Equal(t, want, Compare(definition(t, v1("mode: {enum: [a]}"), liveChart), wanted), liveChart)
	}

	withMore := definition(t, v1("mode: {enum: [a]}, size: {}"), "shop/1.8.0")
	assert.Equal(t, `also removes the field v1.size of type ""`, Compare(withMore, wanted).Obstacle)
}
