package hcloudsim

import (
	"cmp"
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
	// TakeEffect handles the request although the response is Code, as if someone else had just done the same.
	TakeEffect bool `json:"take_effect"`
	// Message is the message of the error, whether of the response or of the action.
	Message string `json:"message"`
	// DropResponse handles the request, and then drops the connection without a response.
	DropResponse bool `json:"lose_reply"`
	// DelayMillis handles the request, and then delays the response.
	DelayMillis int `json:"delay_ms"`
	// FailAction names the command of one of the request's actions. That action ends with an error.
	FailAction string `json:"fail_action"`
	// ActionCode is the code of that error (default action_failed).
	ActionCode string `json:"action_code"`
	// LagAction names the command of one of the request's actions. That action runs for LagMillis longer.
	LagAction string `json:"lag_action"`
	LagMillis int    `json:"lag_ms"`
	// HoldAction names the command of one of the request's actions. That action makes no progress until ClearFaults.
	HoldAction string `json:"hold_action"`
	// NoInterface keeps the network that the request attaches from the guest, until the server has been powered off.
	NoInterface bool `json:"no_interface"`
}

func (f Fault) message() string { return cmp.Or(f.Message, "injected fault") }

func (f Fault) delays(command string) bool { return f.LagAction == command || f.HoldAction == command }

// Inject adds a fault.
func (c *Cloud) Inject(fault Fault) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults = append(c.faults, &fault)
}

// ClearFaults removes all faults, and lets the actions that they hold go on. DELETE /faults calls it.
func (c *Cloud) ClearFaults() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults = nil
	close(c.faultsCleared)
	c.faultsCleared = make(chan struct{})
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
