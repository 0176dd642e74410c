package hcloudsim

import (
	"slices"
	"strings"
)

// These are all the exceptions to the OpenAPI file of 2026-07-08. Hetzner has changed since:
//
//  1. Deleting a load balancer answers 201 with an action (2026-10-05).
//  2. Images and types have no "deprecated" (2026-11-02).
//
// And its own client, hcloud-go, does what the file does not provide for:
//
//  3. It sends IDs as numbers where the text allows an ID or a name, but the type is only string.
//  4. It adds page and sort when it polls actions.
//  5. It sends {} to detach a volume and to unassign a floating IP, which take no body.

func (c *Contract) amendOperations() {
	balancer, zone := c.paths["/load_balancers/{id}"]["delete"], c.paths["/zones/{id_or_name}"]["delete"]
	if balancer != nil && zone != nil {
		balancer.Responses = zone.Responses // 1
	}
}

func excusedParameter(call, name string) bool {
	return call == "GET /actions" && (name == "page" || name == "sort") // 4
}

func excusedBody(call string, body []byte) bool {
	return (call == "POST /volumes/{id}/actions/detach" || call == "POST /floating_ips/{id}/actions/unassign") && string(body) == "{}" // 5
}

// amendSchema walks a schema in the form that the validator reads.
func amendSchema(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			amendSchema(child)
		}
	case map[string]any:
		if required, ok := node["required"].([]any); ok {
			node["required"] = slices.DeleteFunc(required, func(name any) bool { return name == "deprecated" }) // 2
		}
		description, _ := node["description"].(string)
		about := func(start string) bool { return strings.HasPrefix(strings.ToLower(description), start) }
		if items, ok := node["items"].(map[string]any); ok && about("ssh key ids (`integer`) or names") {
			items["type"] = []any{"string", "integer"} // 3
		} else if node["type"] == "string" && (about("id or name of") || about("location to create the volume in")) {
			node["type"] = []any{"string", "integer"} // 3
		}
		for _, child := range node {
			amendSchema(child)
		}
	}
}
