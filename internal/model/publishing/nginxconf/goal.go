package nginxconf

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// allAddresses makes nginx listen on every IPv4 and IPv6 address.
const allAddresses = "::"

// Goal returns the goal of a request, and the one or two files at that goal. current has the backends that the load
// balancer has now.
func Goal(request publish.BalancerRequest, current []publish.Backend) (publish.BalancerGoal, []File) {
	goal := request.Goal(backendTarget)
	goal.Settings = publish.BalancerSettings{Algorithm: request.Balancer.Algorithm, Epoch: request.Owner.Epoch}

	var files []File
	for _, stream := range []bool{false, true} {
		file := File{
			Owner:    request.Owner,
			Balancer: request.Balancer,
			Stream:   stream,
			Listen:   listenAddress(request),
			Backends: goal.FinalBackends(current),
		}
		listeners := file.Listeners()
		if len(listeners) > 0 {
			files = append(files, file)
			goal.Listeners = append(goal.Listeners, listeners...)
		}
	}
	return goal, files
}

func backendTarget(member publish.Member) string {
	if member.Address == "" {
		return ""
	}
	return net.JoinHostPort(member.Address, strconv.Itoa(member.Port))
}

// CheckListenAddress fails if the server lacks the address that the spec wants nginx to listen on.
// Listening on all addresses instead could expose a private service to the internet.
func CheckListenAddress(request publish.BalancerRequest) error {
	wanted := request.Balancer.Nginx.Listen
	if wanted != "" && listenAddress(request) == "" {
		return fmt.Errorf("the server has no %s address to listen on; change load_balancer.listen", wanted)
	}
	return nil
}

// listenAddress resolves the spec's load_balancer.listen to a value for [File.Listen].
func listenAddress(request publish.BalancerRequest) string {
	listen := request.Balancer.Nginx.Listen
	hasPublicIPv6 := strings.Contains(request.Edge.Public, ":")

	switch {
	case listen == "public":
		return request.Edge.Public
	case listen == "private":
		return request.Edge.Private
	case listen == "" && hasPublicIPv6:
		return allAddresses
	default:
		return listen
	}
}

// ClientAddress returns the address at which clients reach the load balancer, or "" if its server has none.
func ClientAddress(request publish.BalancerRequest) string {
	address := listenAddress(request)
	if address == "" || address == allAddresses {
		return cmp.Or(request.Edge.Public, request.Edge.Private)
	}
	return address
}

// RenameBackends gives the backends of renamed servers their new names, in place. A file has the names that the servers
// had when it was written.
func RenameBackends(backends []publish.Backend, members []publish.Member) {
	for i, backend := range backends {
		renamed := slices.IndexFunc(members, func(member publish.Member) bool {
			return member.FormerName != "" && member.FormerName == backend.Server
		})
		if renamed >= 0 {
			backends[i].Server = members[renamed].Server
		}
	}
}
