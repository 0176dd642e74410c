// Package exports turns the desired state into the files that other tools read:
//
//   - [NodeConfigOf] returns the node-config.json that every task gets.
//   - [ClusterStateOf] returns the whole fleet as one document.
//   - [WriteSSHConfig] and [AnsibleInventoryOf] say how to log in to each server.
//
// Users' scripts parse the JSON, so it is stable: it is sorted, leaves out unset fields, and has [] or {} rather than
// null for an empty list or map.
package exports

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/model/desired"
)

// Addresses has, by server name, the addresses that the desired state lacks because Hetzner or an enrollment assigns
// them.
type Addresses map[string]string

// of returns a host's address, or "". It prefers the private network, where peers talk to each other.
func (a Addresses) of(host *desired.Host) string {
	return cmp.Or(host.PrivateAddress, host.Address, a[host.Name])
}

func (a Addresses) hostPort(host *desired.Host, port int) (string, error) {
	address := a.of(host)
	if address == "" {
		return "", fmt.Errorf("%s has no address yet; run slipway apply, or have it phone home", host.Name)
	}
	return net.JoinHostPort(address, strconv.Itoa(port)), nil
}

// sortedSet returns the distinct values in order. The result is never nil.
func sortedSet(values []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(values)))...)
}

// sortedByName returns a sorted copy. The result is never nil.
func sortedByName[T any](items []T, name func(T) string) []T {
	sorted := append([]T{}, items...)
	slices.SortFunc(sorted, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	return sorted
}

func orEmpty(values map[string]string) map[string]string {
	if values == nil {
		return map[string]string{}
	}
	return values
}
