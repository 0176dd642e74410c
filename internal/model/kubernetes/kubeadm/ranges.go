package kubeadm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// The ranges that the recipe gives a cluster whose spec names none.
const (
	defaultPodRange     = "10.244.0.0/16"
	defaultServiceRange = "10.96.0.0/12"
)

// Overlap is a pair of address ranges that share addresses. A node cannot tell where traffic to those belongs.
type Overlap struct {
	// Task is the index of a control plane's kubeadm task in the desired state.
	Task int
	// Param names the parameter of that task that sets one of the ranges. It is empty if the spec sets neither there.
	Param string
	// Problem names both ranges, and Cure says what to change before the cluster exists.
	Problem string
	Cure    string
}

// String returns the problem and its cure.
func (o Overlap) String() string { return o.Problem + "; " + o.Cure }

// addressRange is one range of pods or of Services. A dual-stack cluster has two of each.
type addressRange struct {
	netip.Prefix
	// kind is "pod" or "service".
	kind string
	// param is the parameter that sets the range, and is empty for a default.
	param string
}

func (r addressRange) String() string { return fmt.Sprintf("the %s range %s", r.kind, r.Prefix) }

// setting names what to change to get another range.
func (r addressRange) setting() string {
	return fmt.Sprintf("the parameter %s of kubeadm", cmp.Or(r.param, r.kind+"_subnet"))
}

// FindOverlaps compares the ranges of pods and Services with each other, and with the Hetzner network. It knows only
// the parameters of the built-in recipe and of its ejected copy.
func FindOverlaps(cluster *desired.Cluster) []Overlap {
	var overlaps []Overlap
	for _, server := range cluster.Servers {
		if !server.IsControlPlane() {
			continue
		}
		for _, index := range server.Tasks {
			if cluster.Tasks[index].UsesFolder("kubernetes/kubeadm") {
				overlaps = append(overlaps, overlapsOfTask(cluster, index)...)
			}
		}
	}
	return overlaps
}

func overlapsOfTask(cluster *desired.Cluster, index int) []Overlap {
	pods, services := readRanges(&cluster.Tasks[index])

	var overlaps []Overlap
	for _, r := range slices.Concat(pods, services) {
		if clashesWithNetwork(cluster, r) {
			overlaps = append(overlaps, Overlap{
				Task:    index,
				Param:   r.param,
				Problem: fmt.Sprintf("%s overlaps the Hetzner network %s", r, cluster.Hetzner.Network.Range),
				Cure:    "choose another range in hetzner.network, or in " + r.setting(),
			})
		}
	}
	for _, pod := range pods {
		for _, service := range services {
			if pod.Overlaps(service.Prefix) {
				overlaps = append(overlaps, Overlap{
					Task:    index,
					Param:   cmp.Or(pod.param, service.param),
					Problem: fmt.Sprintf("%s overlaps %s", pod, service),
					Cure:    fmt.Sprintf("choose another range in %s, or in %s", pod.setting(), service.setting()),
				})
			}
		}
	}
	return overlaps
}

// clashesWithNetwork allows pods in a free part of the network, unless the cluster has the Flannel recipe. A pod
// network that uses Hetzner's routes in place of a tunnel needs its range to be there.
func clashesWithNetwork(cluster *desired.Cluster, r addressRange) bool {
	network := cluster.Hetzner.Network
	if network == nil || !network.Range.Overlaps(r.Prefix) {
		return false
	}
	hasFlannel := slices.ContainsFunc(cluster.Tasks, func(task desired.Task) bool {
		return task.UsesFolder("kubernetes/pod-network")
	})
	mayBeRouted := r.kind == "pod" && !hasFlannel && !slices.ContainsFunc(network.Subnets, r.Overlaps)
	return !mayBeRouted
}

// readRanges follows the recipe, in which cluster_configuration overrides the two plain parameters.
func readRanges(task *desired.Task) (pods, services []addressRange) {
	var configuration struct {
		Networking map[string]string `json:"networking"`
	}
	override := task.Param("cluster_configuration")
	if override.IsReference() {
		return nil, nil
	}
	_ = json.Unmarshal([]byte(override.Value), &configuration) // The recipe reports a value that is not a map.

	read := func(kind, defaultRange string) []addressRange {
		if written, isOverridden := configuration.Networking[kind+"Subnet"]; isOverridden {
			return parseRanges(written, kind, override.Name)
		}
		param := task.Param(kind + "_subnet")
		if param.IsReference() {
			return nil
		}
		return parseRanges(cmp.Or(param.Value, defaultRange), kind, param.Name)
	}
	return read("pod", defaultPodRange), read("service", defaultServiceRange)
}

// parseRanges leaves out what is not a range, which kubeadm reports.
func parseRanges(written, kind, param string) []addressRange {
	var ranges []addressRange
	for part := range strings.SplitSeq(written, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err == nil {
			ranges = append(ranges, addressRange{Prefix: prefix, kind: kind, param: param})
		}
	}
	return ranges
}
