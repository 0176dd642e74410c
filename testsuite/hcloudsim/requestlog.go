package hcloudsim

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"
)

type loggedRequest struct {
	call        string
	groupLabels map[string]string
}

// Requests returns "METHOD /path" for every API request so far.
func (c *Cloud) Requests() []string { return c.RequestsExceptGroupsWith("") }

// RequestsExceptGroupsWith is like Requests, but leaves out the requests for placement groups that have the label.
func (c *Cloud) RequestsExceptGroupsWith(label string) []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var calls []string
	for _, logged := range c.requests {
		if _, labelled := logged.groupLabels[label]; !labelled {
			calls = append(calls, logged.call)
		}
	}
	return calls
}

// groupLabels returns the labels of the placement group that the request names or would create, if there is one.
func (r request) groupLabels() map[string]string {
	rest, isGroup := strings.CutPrefix(r.URL.Path, "/v1/placement_groups")
	if !isGroup || r.project == nil {
		return nil
	}
	id, _ := strconv.ParseInt(strings.TrimPrefix(rest, "/"), 10, 64) // No group has the ID zero.
	group := r.project.groups[id]
	if group != nil {
		return maps.Clone(group.Labels)
	}
	var body struct{ Labels map[string]string }
	_ = json.Unmarshal(r.body, &body) // The handler rejects an invalid body.
	return body.Labels
}
