package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// roundsPerSeed is how many rounds one cluster is kept for. Each seed has its own cloud and Temporal.
const roundsPerSeed = 10

// TestChaos runs a few rounds, or as many as SLIPWAY_CHAOS_ROUNDS says, from the seed SLIPWAY_CHAOS_SEED on.
// A seed fixes the operations, the faults and how far into the work each comes, but not the order of concurrent work.
func TestChaos(t *testing.T) {
	t.Parallel()
	setting := func(name, fallback string) int {
		value, err := strconv.Atoi(cmp.Or(os.Getenv(name), fallback))
		require.NoError(t, err, name)
		return value
	}
	firstSeed := setting("SLIPWAY_CHAOS_SEED", "1")
	totalRounds := setting("SLIPWAY_CHAOS_ROUNDS", "4")
	for done := 0; done < totalRounds; done += roundsPerSeed {
		seed := firstSeed + done/roundsPerSeed
		rounds := min(totalRounds-done, roundsPerSeed)
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			c := newChaos(t, seed)
			for round := 1; round <= rounds && !t.Failed(); round++ {
				c.round(round)
			}
		})
	}
}

// chaos is a cluster under test, with the state that it should have.
type chaos struct {
	*workstation
	*daemons
	cloud *hcloudsim.Cloud
	api   *hcloud.Client
	// actionRandom chooses the faults of actions, and random everything else.
	random, actionRandom *rand.Rand
	// count is 0 while there is no cluster.
	count, version int
	record         string
	// machines has the ID of each server, as of the last round.
	machines map[string]int64
	// events lists what has happened in this round, for the test's log.
	events []string
}

const chaosSecret = "a-password-that-must-stay-out-of-history"

func newChaos(t *testing.T, seed int) *chaos {
	w, cloud, api := withCloud(t, hcloudsim.Options{
		ActionTime:     30 * time.Millisecond,
		HealthInterval: 100 * time.Millisecond,
		RateLimit:      100_000,
		InterfaceDelay: 400 * time.Millisecond,
		ReleaseTime:    400 * time.Millisecond,
	})
	c := &chaos{
		workstation:  w.with("PASSWORD=" + chaosSecret),
		cloud:        cloud,
		api:          api,
		random:       rand.New(rand.NewPCG(uint64(seed), 0)),
		actionRandom: rand.New(rand.NewPCG(uint64(seed), 1)),
		record:       "web",
	}
	c.daemons = startDaemons(c.workstation, seed%2 == 0)
	return c
}

// round lets something go wrong, and then checks the cluster against what it should be.
func (c *chaos) round(number int) {
	c.events = nil
	c.write("trace/ran", "")
	defer func() { c.t.Logf("round %d, %d servers: %s", number, c.count, strings.Join(c.events, "; ")) }()
	repeats := false
	if c.count > 0 && c.random.IntN(3) > 0 {
		repeats = c.runOperatorScenario()
	} else {
		c.runWithFaults()
	}
	c.checkCloud()
	c.checkScripts(repeats)
	c.checkMachines()
	c.checkAttachments()
	stored := c.storedHistories(c.address)
	for _, secret := range []string{token, chaosSecret, "PRIVATE KEY"} {
		assert.False(c.t, strings.Contains(stored, secret), "history holds %s", secret)
	}
	if c.count > 0 {
		c.checkLedgers()
		c.assertChangesNothing("the next apply", func() { c.ok("apply", "--yes") })
	}
}

func (c *chaos) runWithFaults() {
	args := c.chooseOperation()
	mayFail := c.injectActionFaults()
	command := c.start(args...)
	for range 1 + c.random.IntN(3) {
		c.awaitProgress(command, 1+c.random.IntN(25))
		name, restart := c.injectFault(command)
		c.logEvent(name)
		if restart {
			command = c.start(args...)
		}
	}
	peer.Await(c.t, "the command to end", command.ended)
	c.cloud.ClearFaults()
	if mayFail && strings.Contains(command.output(), "unknown error") {
		c.logEvent("the same command again")
		command = c.start(args...)
	}
	command.exits(0)
}

func (c *chaos) logEvent(event string) { c.events = append(c.events, event) }

// chooseOperation changes the spec or causes drift, and returns the command that reconciles the cluster.
func (c *chaos) chooseOperation() (args []string) {
	defer func() { c.logEvent(strings.Join(args, " ")) }()
	choice := c.random.IntN(10)
	switch {
	case c.count == 0 || choice < 3:
		c.count = 1 + (c.count+c.random.IntN(3))%4
	case choice < 5:
		c.version++
	case choice < 7:
		c.record += "x"
	case choice < 8:
		set := &hcloud.ZoneRRSet{Zone: &hcloud.Zone{Name: "example.com"}, Name: c.record, Type: "A"}
		done := actionWaiter(c.t, c.api)
		stray := hcloud.ZoneRRSetAddRecordsOpts{Records: []hcloud.ZoneRRSetRecord{{Value: "192.0.2.9"}}}
		done(c.api.Zone.AddRRSetRecords(c.t.Context(), set, stray))
		balancer := cloudBalancer(c.t, c.api, "shop-web")
		target := serverNamed(c.t, c.api, "shop-web-1")
		done(c.api.LoadBalancer.RemoveServerTarget(c.t.Context(), balancer, target))
		return []string{"publish"}
	default:
		c.count = 0
		return []string{"destroy", "--yes", "--delete-volumes"}
	}
	c.writeSpec(strconv.Itoa(c.version))
	return []string{"apply", "--yes", "--allow-destroy"}
}

// writeSpec describes the cluster with a release of its app. The release "broken" fails after it has been installed.
func (c *chaos) writeSpec(release string) {
	// Each machine gets a random ID, which tells it apart from a replacement with the same name.
	const script = `[ -s "$HOME/machine" ] || od -An -N8 -tx8 /dev/urandom | tr -d ' ' >"$HOME/machine"
echo "$(cat "$HOME/machine")/$SLIPWAY_TASK/${PARAM_VERSION-}" >>"$T/ran"
ip -o address show | grep -q " $SLIPWAY_PRIVATE_IP/" || : >"$T/lacked-address"
echo "${PARAM_PASSWORD-}"; echo "${PARAM_PASSWORD-none}" >"$SLIPWAY_SECRET_OUTPUTS/password"; sleep 0.2`
	c.task("os", script)
	c.task("app", script+`
echo "$PARAM_VERSION" >"$HOME/release"; [ ! -e "$T/holding" ] || hold released; [ "$PARAM_VERSION" != broken ]`)
	c.spec(fmt.Sprintf(`
hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 2222}]}
pools: {web: {count: %d, type: cx23, image: debian-12, tasks: [os, app]}}
tasks:
  app: {depends_on: [{task: os, pool: web}], on_change: install, params: {version: %s, password: {env: PASSWORD}}}
dns: {example.com: {provider: hetzner}}
services:
  web:
    instances: {pool: web}
    port: 2222
    drain: 0
    load_balancer: {provider: hetzner, port: 8001}
    dns: {name: %s}`, c.count, release, c.record))
}

// awaitProgress goes by work done and not by time, so that a fault comes in mid-run on a machine of any speed.
func (c *chaos) awaitProgress(command *process, steps int) {
	progress := func() int { return len(c.cloud.Requests()) + 3*len(c.started()) }
	goal := progress() + steps
	peer.Await(c.t, "the command to make progress", func() bool { return command.ended() || progress() >= goal })
}

// injectFault causes one fault, and reports whether the command has to be started again.
func (c *chaos) injectFault(command *process) (name string, restart bool) {
	// All four are drawn for every fault, so that timing cannot change what a seed draws next.
	choice := c.random.IntN(8)
	method := []string{"GET", "POST", "*"}[c.random.IntN(3)]
	times := 1 + c.random.IntN(2)
	victim := c.random.IntN(2)
	inject := func(fault hcloudsim.Fault) string {
		for _, path := range []string{"/*", "/*/*", "/*/*/*", "/*/*/*/*"} {
			fault.Request = method + " " + path
			fault.Times = times
			c.cloud.Inject(fault)
		}
		return fmt.Sprintf(" to %s, %d times", method, times)
	}
	switch choice {
	case 0:
		if command.command.Process.Kill() != nil {
			return "nothing, as the command had ended", false
		}
		peer.Await(c.t, "the command to die", command.ended)
		return "kill the command", true
	case 1:
		c.killTemporal()
		return "kill Temporal", false
	case 2:
		c.killWorker(victim)
		return "kill a worker", false
	case 3:
		for i := 1; i <= 4; i++ {
			machine := c.cloud.Machine(fmt.Sprint("shop-web-", i))
			if machine != nil {
				machine.Cut()
			}
		}
		return "cut SSH", false
	case 4:
		return "429" + inject(hcloudsim.Fault{Code: "rate_limit_exceeded"}), false
	case 5:
		return "500" + inject(hcloudsim.Fault{Code: "server_error"}), false
	}
	return "no reply" + inject(hcloudsim.Fault{DropResponse: true}), false
}

func (c *chaos) checkCloud() {
	balancers, err := c.api.LoadBalancer.All(c.t.Context())
	require.NoError(c.t, err)
	zones, err := c.api.Zone.All(c.t.Context())
	require.NoError(c.t, err)
	if c.count == 0 {
		assert.Empty(c.t, cloudResources(c.t, c.api))
		assert.Zero(c.t, len(balancers)+len(zones))
		return
	}
	wanted := []string{"firewalls shop-default", "networks shop-network", "ssh_keys shop"}
	for i := 1; i <= c.count; i++ {
		wanted = append(wanted, fmt.Sprint("servers shop-web-", i))
	}
	assert.ElementsMatch(c.t, wanted, cloudResources(c.t, c.api))
	require.Len(c.t, balancers, 1)
	assert.Len(c.t, balancers[0].Targets, c.count)
	assert.Equal(c.t, balancerRecords(c.record, balancers[0]), zoneLines(c.t, c.api))
}

// checkScripts checks what has run in this round. Unless the round has failed or killed a script, none may have run
// twice, not even as a new attempt.
func (c *chaos) checkScripts(repeats bool) {
	ran := sorted(strings.Fields(c.read("trace/ran"))...)
	if !repeats {
		assert.Equal(c.t, slices.Compact(slices.Clone(ran)), ran)
	}
	for i := 1; i <= c.count; i++ {
		name := fmt.Sprint("shop-web-", i)
		machineID := strings.TrimSpace(readOnServer(c.t, c.cloud, name, "/home/machine"))
		installed := slices.Contains(ran, machineID+"/os/")
		assert.Equal(c.t, c.machines[name] == 0, installed, "os is installed on a new machine, and never again: %s", name)
		assert.Equal(c.t, strconv.Itoa(c.version), c.releaseOn(name), "success means that %s has the release", name)
	}
}

func (c *chaos) releaseOn(server string) string {
	return strings.TrimSpace(readOnServer(c.t, c.cloud, server, "/home/release"))
}

// checkMachines finds a server that was deleted without approval, and has been created again.
func (c *chaos) checkMachines() {
	now := c.cloudMachines()
	for name, id := range now {
		assert.Equal(c.t, cmp.Or(c.machines[name], id), id, name)
	}
	c.machines = now
}

func (c *chaos) cloudMachines() map[string]int64 {
	machines := map[string]int64{}
	for _, server := range cloudServers(c.t, c.api) {
		machines[server.Name] = server.ID
	}
	return machines
}

// assertChangesNothing checks that something makes no write to the cloud, and starts no script.
func (c *chaos) assertChangesNothing(what string, do func()) {
	written := len(writesAndMarks(c.cloud))
	started := len(c.started())
	do()
	assert.Empty(c.t, writesAndMarks(c.cloud)[written:], "%s writes to the cloud", what)
	assert.Empty(c.t, c.started()[started:], "%s starts a script", what)
}

func (c *chaos) checkLedgers() {
	for _, server := range c.status().Servers {
		assert.Equal(c.t, c.machines["shop-"+server.Name], server.ProviderID)
	}
	type ledger struct {
		Name  string
		Tasks []struct{ Name, State, Content string }
	}
	servers := decode[struct{ Servers []ledger }](c.ok("state", "show", "--json")).Servers
	require.Len(c.t, servers, c.count)
	for _, server := range servers {
		require.Len(c.t, server.Tasks, 2)
		for _, task := range server.Tasks {
			assert.Equal(c.t, "completed", task.State)
			marker := readOnServer(c.t, c.cloud, "shop-"+server.Name, "/var/lib/slipway/shop/"+server.Name+"/done/"+task.Name)
			assert.Regexp(c.t, `^v1 \S+ `+task.Content+"\n$", marker)
		}
	}
}
