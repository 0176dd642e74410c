package schema

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// choices lists the words that an Enum accepts.
type choices interface{ words() []string }

// Enum is one word from the list that C gives. Users may write it in any case, and with - and _ interchanged.
// The decoded value is spelled as in the list.
type Enum[C choices] string

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Enum[C]) UnmarshalText(data []byte) error {
	var list C
	typed := strings.ReplaceAll(string(data), "_", "-")
	for _, word := range list.words() {
		if strings.EqualFold(strings.ReplaceAll(word, "_", "-"), typed) {
			*e = Enum[C](word)
			return nil
		}
	}
	return fmt.Errorf("%q is not one of the choices%s", data, text.Suggest(string(data), list.words()))
}

// Schema implements document.SchemaProvider.
func (Enum[C]) Schema() document.Schema {
	var list C
	var schema document.Schema
	for _, word := range list.words() {
		schema.Enum = append(schema.Enum, &word)
	}
	schema.Enum = append(schema.Enum, nil)
	return schema
}

type addressKinds struct{}

func (addressKinds) words() []string { return []string{"public", "private"} }

type sopsFormats struct{}

func (sopsFormats) words() []string { return []string{"yaml", "json", "dotenv", "ini", "binary"} }

type nodeStates struct{}

func (nodeStates) words() []string {
	return []string{"pending", "provisioning", "active", "failed", "draining"}
}

type switchActions struct{}

func (switchActions) words() []string { return []string{"switch", "boot", "test", "dry-activate"} }

type taskModes struct{}

func (taskModes) words() []string {
	return []string{"library", "server", "getfile", "library-server", "server-library", "local"}
}

type taskOperations struct{}

func (taskOperations) words() []string { return append(op.Names(), "reset") }

type errorPolicies struct{}

func (errorPolicies) words() []string { return []string{"continue", "stop", "pause"} }

type changePolicies struct{}

func (changePolicies) words() []string { return []string{"update", "install", "ignore"} }

type ruleDirections struct{}

func (ruleDirections) words() []string { return []string{"in", "out"} }

type ruleProtocols struct{}

func (ruleProtocols) words() []string { return []string{"tcp", "udp", "icmp", "esp", "gre"} }

type volumeFormats struct{}

func (volumeFormats) words() []string { return []string{"ext4", "xfs"} }

type ipFamilies struct{}

func (ipFamilies) words() []string { return []string{"ipv4", "ipv6"} }

type serviceProtocols struct{}

func (serviceProtocols) words() []string {
	return []string{"tcp", "udp", "http", "https", "terminated_https"}
}

type healthTypes struct{}

func (healthTypes) words() []string { return []string{"tcp", "http", "https", "heartbeat", "none"} }

type healthRoutes struct{}

func (healthRoutes) words() []string { return []string{"direct", "ssh"} }

type balancerProviders struct{}

func (balancerProviders) words() []string { return []string{"hetzner", "nginx"} }

type balancerAlgorithms struct{}

func (balancerAlgorithms) words() []string { return []string{"round_robin", "least_connections"} }

type zoneProviders struct{}

func (zoneProviders) words() []string { return []string{"hetzner", "rfc2136"} }

type tsigAlgorithms struct{}

func (tsigAlgorithms) words() []string {
	return []string{"hmac-sha256", "hmac-sha1", "hmac-sha224", "hmac-sha384", "hmac-sha512"}
}

type recordModes struct{}

func (recordModes) words() []string { return []string{"load_balancer", "direct", "direct_multi"} }

type recordTypes struct{}

func (recordTypes) words() []string { return []string{"A", "AAAA"} }

type emptyRecordPolicies struct{}

func (emptyRecordPolicies) words() []string { return []string{"withdraw", "keep"} }

type eventKinds struct{}

func (eventKinds) words() []string { return desired.EventKinds() }
