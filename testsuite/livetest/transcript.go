// Package livetest records what Hetzner's API does during the live test, and compares that with what Slipway and the
// stand-in assume of it.
//
// A Recorder writes the transcript. Slipway reaches it as a proxy, Sample reads what Slipway has no reason to read, and
// Probe sends the requests that Slipway only sends after a fault. Summarize then judges each assumption.
package livetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Entry is one line of a transcript: either a request with its reply, or a check on a server.
type Entry struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`

	// Client is "slipway", "sampler" or "probe".
	Client string `json:"client,omitempty"`
	// Call is the method and the path, such as "GET /servers".
	Call    string          `json:"call,omitempty"`
	Query   string          `json:"query,omitempty"`
	Request json.RawMessage `json:"request,omitempty"`
	// Status is zero if there was no reply.
	Status            int             `json:"status,omitempty"`
	RemainingRequests string          `json:"remaining_requests,omitempty"`
	Reply             json.RawMessage `json:"reply,omitempty"`

	Check *Check `json:"check,omitempty"`
}

// Read reads a transcript.
func Read(path string) ([]Entry, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for decoder := json.NewDecoder(bytes.NewReader(content)); ; {
		var entry Entry
		err := decoder.Decode(&entry)
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
}

// reply holds the parts of any reply that tell what state Hetzner is in.
type reply struct {
	Action      *schema.Action        `json:"action"`
	Actions     []schema.Action       `json:"actions"`
	NextActions []schema.Action       `json:"next_actions"`
	Server      *schema.Server        `json:"server"`
	Servers     []schema.Server       `json:"servers"`
	Balancer    *schema.LoadBalancer  `json:"load_balancer"`
	Balancers   []schema.LoadBalancer `json:"load_balancers"`
	Error       struct {
		Code string `json:"code"`
	} `json:"error"`
}

// decodeReply also adds each single resource to the list of its kind.
func (e Entry) decodeReply() (r reply) {
	_ = json.Unmarshal(e.Reply, &r) // A reply of another shape tells nothing.
	r.Actions = append(r.Actions, r.NextActions...)
	if r.Action != nil {
		r.Actions = append(r.Actions, *r.Action)
	}
	if r.Server != nil {
		r.Servers = append(r.Servers, *r.Server)
	}
	if r.Balancer != nil {
		r.Balancers = append(r.Balancers, *r.Balancer)
	}
	return r
}

const redacted = "(redacted)"

// redact returns a JSON body without its secrets. It keeps nothing of a body that is not JSON.
func redact(body []byte, token string) json.RawMessage {
	if len(body) == 0 {
		return nil
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		tree = redacted
	}
	encoded, _ := json.Marshal(redactValue("", tree, token)) // What was decoded can be encoded.
	return encoded
}

func redactValue(field string, value any, token string) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = redactValue(key, child, token)
		}
	case []any:
		for i, child := range value {
			value[i] = redactValue(field, child, token)
		}
	case string:
		if isSecretField(field) {
			return redacted
		}
		return redactText(value, token)
	}
	return value
}

// isSecretField goes by words, so that it also covers the fields that Hetzner adds later.
func isSecretField(name string) bool {
	for word := range strings.FieldsSeq("user_data password key token secret certificate fingerprint") {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

func redactText(text, token string) string {
	if strings.Contains(text, "PRIVATE KEY") {
		return redacted
	}
	return strings.ReplaceAll(text, token, redacted)
}
