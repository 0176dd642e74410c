package nginxconf

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// Read returns the ownership labels of a file and its configuration.
// It never fails: of a file that someone has edited, it returns the parts that it recognizes.
func Read(content string) (map[string]string, publish.BalancerConfig) {
	firstLine, _, _ := strings.Cut(content, "\n")
	labels := publish.ParseOwnerLabels(firstLine)

	algorithm := desired.RoundRobin
	if strings.Contains(content, "\tleast_conn;") {
		algorithm = desired.LeastConnections
	}

	return labels, publish.BalancerConfig{
		Settings:  publish.BalancerSettings{Algorithm: algorithm, Epoch: publish.Epoch(labels)},
		Listeners: parseListeners(content),
		Backends:  parseBackends(content),
	}
}

func parseBackends(content string) []publish.Backend {
	// This matches "server TARGET FLAGS; # SERVER".
	pattern := regexp.MustCompile(`(?m)^\s*server\s+([^\s;]+)([^;\n]*);(?: # ([\w.-]+))?`)
	// Any further upstream has the same servers with another port.
	_, content, _ = strings.Cut(content, "\nupstream ")
	content, _, _ = strings.Cut(content, "\nupstream ")
	content = strings.Replace(content, placeholderBackend, "", 1)

	var backends []publish.Backend
	for _, match := range pattern.FindAllStringSubmatch(content, -1) {
		target, flags, server := match[1], match[2], match[3]
		if _, err := netip.ParseAddrPort(target); err != nil {
			continue
		}
		backends = append(backends, publish.Backend{
			Target:   target,
			Server:   server,
			Disabled: slices.Contains(strings.Fields(flags), "down"),
		})
	}
	return backends
}

func parseListeners(content string) []publish.Listener {
	// This matches from "server { # PROTOCOL", followed by "listen ADDRESS:PORT", to the end of the block.
	pattern := regexp.MustCompile(`(?s)server \{ # (\w+)\n\s*listen (?:\S*:)?(\d+).*?\n\}\n`)

	var listeners []publish.Listener
	for _, match := range pattern.FindAllStringSubmatch(content, -1) {
		port, _ := strconv.Atoi(match[2]) // A number that is too large matches no wanted port either.
		listeners = append(listeners, publish.Listener{Port: port, Protocol: match[1], Detail: match[0]})
	}
	return listeners
}
