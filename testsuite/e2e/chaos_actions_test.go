package e2e

import (
	"fmt"
	"os"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// actionFault is a way in which Hetzner's actions lag or fail.
type actionFault struct {
	name  string
	fault hcloudsim.Fault
	// mayFail allows the command to fail. The same command must then succeed.
	mayFail bool
}

func actionFaults() (all []actionFault) {
	const (
		create         = "POST /servers"
		powerOn        = "POST /servers/*/actions/poweron"
		attach         = "POST /*/*/actions/attach_to_network"
		attachServer   = "POST /servers/*/actions/attach_to_network"
		addTarget      = "POST /load_balancers/*/actions/add_target"
		deleteServer   = "DELETE /servers/*"
		deleteFirewall = "DELETE /firewalls/*"
	)
	lags := func(request, command string) {
		fault := hcloudsim.Fault{Request: request, LagAction: command, LagMillis: 1200}
		all = append(all, actionFault{name: command + " lags", fault: fault})
	}
	fails := func(request, command, message string, mayFail bool) {
		fault := hcloudsim.Fault{Request: request, FailAction: command, Message: message}
		all = append(all, actionFault{name: command + " fails with " + message, fault: fault, mayFail: mayFail})
	}
	refuses := func(request, code string, takeEffect bool) {
		fault := hcloudsim.Fault{Request: request, Code: code, TakeEffect: takeEffect}
		all = append(all, actionFault{name: code + " to " + request, fault: fault})
	}

	for _, command := range []string{"create_server", "start_server", "attach_to_network", "apply_firewall"} {
		lags(create, command)
		fails(create, command, "unknown error", command != "start_server")
	}
	lags(powerOn, "start_server")
	lags(deleteServer, "delete_server")
	fails(powerOn, "start_server", "unknown error", true)
	fails(attach, "attach_to_network", "server is locked", false)
	fails(addTarget, "add_target", "load balancer is locked", false)
	refuses(attach, "service_error", false)
	refuses(attach, "no_subnet_available", false)
	refuses(attachServer, "server_already_attached", true)
	refuses(addTarget, "target_already_defined", true)
	refuses(deleteFirewall, "resource_in_use", false)
	return all
}

// injectActionFaults comes before a command starts, since a fault in mid-run would seldom meet a create request.
// It reports whether the command may fail.
func (c *chaos) injectActionFaults() (mayFail bool) {
	all := actionFaults()
	for _, i := range c.actionRandom.Perm(len(all))[:4] {
		c.cloud.Inject(all[i].fault)
		c.logEvent(all[i].name)
		mayFail = mayFail || all[i].mayFail
	}
	return mayFail
}

// checkAttachments checks that no script has run on a server before its firewall was applied, or before its guest had
// the private address.
func (c *chaos) checkAttachments() {
	assert.NoFileExists(c.t, c.path("trace/lacked-address"))
	for i := 1; i <= c.count; i++ {
		name := fmt.Sprint("shop-web-", i)
		firstScript, err := os.Stat(c.cloud.Machine(name).Path("/home/machine"))
		require.NoError(c.t, err)
		actions, err := c.api.Server.Action.AllFor(c.t.Context(), serverNamed(c.t, c.api, name), hcloud.ActionListOpts{})
		require.NoError(c.t, err)
		hadFirewall := slices.ContainsFunc(actions, func(a *hcloud.Action) bool {
			isApplied := a.Command == "apply_firewall" && a.Status == hcloud.ActionStatusSuccess
			return isApplied && a.Finished.Before(firstScript.ModTime())
		})
		assert.True(c.t, hadFirewall, "a script has run on %s before it had its firewall", name)
	}
}
