package spec

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/document"
)

// keysOf returns a map's keys as the reference writes them: those of a map inside it as PARENT.KEY,
// unless the inner map has a section of its own.
func keysOf(schema document.Schema, prefix string) (keys []string) {
	for _, alternative := range schema.AnyOf {
		keys = append(keys, keysOf(alternative, prefix)...)
	}
	if schema.Items != nil {
		keys = append(keys, keysOf(*schema.Items, prefix)...)
	}
	for key, inner := range schema.Properties {
		keys = append(keys, prefix+key)
		if !slices.Contains([]string{"ssh", "tasks", "passphrase", "firewall", "kubernetes", "kubeconfig", "converge", "events"}, key) {
			keys = append(keys, keysOf(inner, prefix+key+".")...)
		}
	}
	return keys
}

func reference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/spec.md")
	require.NoError(t, err)
	return string(page)
}

func TestReferenceListsExactlyTheSchemasKeys(t *testing.T) {
	documented := func(headings ...string) (keys []string) {
		for _, heading := range headings {
			_, section, found := strings.Cut(reference(t), "\n## "+heading+"\n")
			require.True(t, found, heading)
			section, _, _ = strings.Cut(section, "\n## ")
			for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|").FindAllStringSubmatch(section, -1) {
				keys = append(keys, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
			}
		}
		return keys
	}
	root := JSONSchema()
	each := func(section string) document.Schema { return root.Properties[section].Patterns[""] }
	assert.ElementsMatch(t, keysOf(root, ""), documented("Top level"))
	assert.ElementsMatch(t, keysOf(root.Properties["ssh"], ""), documented("ssh"))
	assert.ElementsMatch(t, append(keysOf(root.Properties["kubernetes"], ""), "converge.namespaces"), documented("kubernetes"))
	assert.ElementsMatch(t, keysOf(root.Properties["events"], ""), documented("events"))
	assert.ElementsMatch(t, keysOf(root.Properties["enrollment"].Properties["rules"].Patterns[""], ""), documented("Classes, pools and servers", "Nodes of a fleet", "Enrollment rules"))
	assert.ElementsMatch(t, gateKeys(root), documented("Gates"))
	assert.ElementsMatch(t, keysOf(each("classes"), ""), documented("Classes, pools and servers", "Nodes of a fleet"))
	assert.ElementsMatch(t, keysOf(each("pools"), ""), documented("Classes, pools and servers", "Nodes of a fleet", "Pools only"))
	assert.ElementsMatch(t, keysOf(each("servers"), ""), documented("Classes, pools and servers", "Nodes of a fleet", "Servers only"))
	assert.ElementsMatch(t, keysOf(each("images"), ""), append(documented("Classes, pools and servers", "Nodes of a fleet"), "class"))
	assert.ElementsMatch(t, keysOf(root.Properties["hetzner"].Properties["firewall"], ""), documented("Firewall rules"))
	assert.ElementsMatch(t, keysOf(each("floating_ips"), ""), documented("Floating IPs"))
	assert.ElementsMatch(t, keysOf(each("dns"), ""), documented("Zones"))
	assert.ElementsMatch(t, keysOf(each("services"), ""), documented("Services"))
	assert.ElementsMatch(t, keysOf(each("tasks"), ""), documented("Task settings"))
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	parse := func(encoded []byte) any {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		require.NoError(t, err)
		return value
	}
	encoded, err := json.Marshal(JSONSchema())
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:slipway", parse(encoded)))
	schema, err := compiler.Compile("urn:slipway")
	require.NoError(t, err)

	example := regexp.MustCompile("(?s)```yaml\nname: shop\n(.*?)```").FindStringSubmatch(reference(t))[1]
	for source, valid := range map[string]bool{
		example: true, "x-any: 1\nenvironment: 1.10": true,
		"sever: {}": false, "ssh: {bastion: {adress: x}}": false, "tasks: {os: {on_error: halt}}": false, "servers: {a: {address: a, tasks: os}}": false,
		"servers: {a: {address: a, tasks: [{name: os, retires: 1}]}}": false,
	} {
		_, err := load(t, source, map[string]string{"tasks/database/install.sh": ""})
		assert.Equal(t, valid, err == nil, "%s: %v", source, err)
		err = schema.Validate(parse(document.ReadFile("c.yaml", &document.Problems{}).JSON()))
		assert.Equal(t, valid, err == nil, "%s: %v", source, err)
	}
}
