package hcloudsim

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
)

// Fault makes matching requests go wrong. POST /faults takes it as JSON.
type Fault struct {
	// Request is a pattern such as "POST /servers" or "* /servers/*". Query, if set, must be part of the query.
	Request string `json:"request"`
	Query   string `json:"query"`
	// Skip matching requests pass first. Then Times of them go wrong: one if it is zero, all if it is negative.
	Skip  int `json:"skip"`
	Times int `json:"times"`
	// Code is an error to answer with, in place of doing the work.
	Code string `json:"code"`
	// LoseReply and DelayMillis do the work, and then drop the connection or answer late.
	LoseReply   bool `json:"lose_reply"`
	DelayMillis int  `json:"delay_ms"`
	// FailAction is the command of an action of this request that ends in error.
	FailAction string `json:"fail_action"`
}

// Inject adds a fault.
func (c *Cloud) Inject(fault Fault) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults = append(c.faults, &fault)
}

// Heal removes all faults.
func (c *Cloud) Heal() {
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
