package hcloudsim

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
)

// Fault makes matching requests fail. POST /faults accepts it as JSON.
type Fault struct {
	// Request is a pattern such as "POST /servers" or "* /servers/*".
	Request string `json:"request"`
	// Query, if set, must be a substring of the request's query.
	Query string `json:"query"`
	// Skip is how many matching requests succeed before the fault begins.
	Skip int `json:"skip"`
	// Times is how many requests fail. Zero means one, and a negative number means all.
	Times int `json:"times"`
	// Code is an error code to respond with. The request then has no effect.
	Code string `json:"code"`
	// DropResponse handles the request, and then drops the connection without a response.
	DropResponse bool `json:"lose_reply"`
	// DelayMillis handles the request, and then delays the response.
	DelayMillis int `json:"delay_ms"`
	// FailAction names the command of one of the request's actions. That action ends with an error.
	FailAction string `json:"fail_action"`
}

// Inject adds a fault.
func (c *Cloud) Inject(fault Fault) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults = append(c.faults, &fault)
}

// ClearFaults removes all faults.
func (c *Cloud) ClearFaults() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults = nil
}

func (c *Cloud) serveInject(w http.ResponseWriter, r *http.Request) {
	var fault Fault
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&fault); err != nil {
		write(w, refuse("json_error", err.Error()))
		return
	}
	c.Inject(fault)
	w.WriteHeader(http.StatusNoContent)
}

func (c *Cloud) takeFault(call, query string) Fault {
	for i, fault := range c.faults {
		matched, _ := path.Match(fault.Request, call)
		if !matched || !strings.Contains(query, fault.Query) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if fault.Times == 0 || fault.Times == 1 {
			c.faults = slices.Delete(c.faults, i, i+1)
		}
		fault.Times--
		return *fault
	}
	return Fault{}
}
