package hcloudsim

import (
	"slices"
	"strings"
)

// This file holds every exception to Hetzner's OpenAPI file of 2026-07-08. The numbers in the code refer to this list.
//
// The API has changed since that date:
//
//  1. Deleting a load balancer answers 201 with an action (2026-10-05).
//  2. Images and types have no "deprecated" (2026-11-02).
//
// Hetzner's own client, hcloud-go, also sends requests that the file does not allow:
//
//  3. It sends IDs as numbers where the text allows an ID or a name, but the type is only string.
//  4. It adds page and sort when it polls actions.
//  5. It sends {} to detach a volume and to unassign a floating IP, which take no body.

func (c *Contract) amendOperations() {
	balancer := c.paths["/load_balancers/{id}"]["delete"]
	zone := c.paths["/zones/{id_or_name}"]["delete"]
	if balancer != nil && zone != nil {
		balancer.Responses = zone.Responses // 1
	}
}

func isExemptParameter(call, name string) bool {
	return call == "GET /actions" && (name == "page" || name == "sort") // 4
}

func isExemptBody(call string, body []byte) bool {
	return (call == "POST /volumes/{id}/actions/detach" || call == "POST /floating_ips/{id}/actions/unassign") &&
		string(body) == "{}" // 5
}

// amendSchema applies the exceptions to a decoded JSON schema, recursively and in place.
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
		items, hasItems := node["items"].(map[string]any)
		if hasItems && about("ssh key ids (`integer`) or names") {
			items["type"] = []any{"string", "integer"} // 3
		} else if node["type"] == "string" && (about("id or name of") || about("location to create the volume in")) {
			node["type"] = []any{"string", "integer"} // 3
		}
		for _, child := range node {
			amendSchema(child)
		}
	}
}
