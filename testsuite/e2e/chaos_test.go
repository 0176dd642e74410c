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

// roundsPerSeed is how long one cluster is kept. Each seed has its own cloud and Temporal.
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
	seed := setting("SLIPWAY_CHAOS_SEED", "1")
	for left := setting("SLIPWAY_CHAOS_ROUNDS", "3"); left > 0; left, seed = left-roundsPerSeed, seed+1 {
		rounds, seed := min(left, roundsPerSeed), seed
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			c := newChaos(t, seed)
			for round := 1; round <= rounds && !t.Failed(); round++ {
				c.round(round)
			}
		})
	}
}

// chaos is a cluster, and what it should be.
type chaos struct {
	*world
	*daemons
	cloud  *hcloudsim.Cloud
	api    *hcloud.Client
	random *rand.Rand
	// count is 0 while there is no cluster.
	count, version int
	record         string
}

const chaosSecret = "a-password-that-must-stay-out-of-history"

func newChaos(t *testing.T, seed int) *chaos {
	w, cloud, api := withCloud(t, hcloudsim.Options{ActionTime: 30 * time.Millisecond, HealthInterval: 100 * time.Millisecond, RateLimit: 100_000})
	c := &chaos{world: w.with("PASSWORD=" + chaosSecret), cloud: cloud, api: api, random: rand.New(rand.NewPCG(uint64(seed), 0)), record: "web"}
	c.daemons = startDaemons(c.world, seed%2 == 0)
	return c
}

func (c *chaos) round(number int) {
	args := c.chooseOperation()
	command, story := c.start(args...), []string{strings.Join(args, " ")}
	for range 1 + c.random.IntN(3) {
		c.awaitProgress(command, 1+c.random.IntN(25))
		name, restart := c.strike(command)
		if story = append(story, name); restart {
			command = c.start(args...)
		}
	}
	c.t.Logf("round %d, %d servers: %s", number, c.count, strings.Join(story, "; "))
	command.exits(0)
	c.cloud.Heal()
	c.checkCloud()
	c.checkScripts()
	stored := c.storedHistories(c.address)
	for _, secret := range []string{token, chaosSecret, "PRIVATE KEY"} {
		assert.False(c.t, strings.Contains(stored, secret), "history holds %s", secret)
	}
	if c.count > 0 {
		c.checkLedgers()
		before := writes(c.cloud)
		assert.Empty(c.t, c.starts(0, "apply", "--yes"))
		assert.Equal(c.t, before, writes(c.cloud), "the next apply changes nothing")
	}
}

// chooseOperation changes the spec, and returns the command that makes it true.
func (c *chaos) chooseOperation() []string {
	args := []string{"apply", "--yes", "--allow-destroy"}
	switch choice := c.random.IntN(10); {
	case c.count == 0 || choice < 3:
		c.count = 1 + (c.count+c.random.IntN(3))%4
	case choice < 5:
		c.version++
	case choice < 7:
		c.record += "x"
	case choice < 8:
		set := &hcloud.ZoneRRSet{Zone: &hcloud.Zone{Name: "example.com"}, Name: c.record, Type: "A"}
		done := byHand(c.t, c.api)
		done(c.api.Zone.AddRRSetRecords(c.t.Context(), set, hcloud.ZoneRRSetAddRecordsOpts{Records: []hcloud.ZoneRRSetRecord{{Value: "192.0.2.9"}}}))
		done(c.api.LoadBalancer.RemoveServerTarget(c.t.Context(), cloudBalancer(c.t, c.api, "shop-web"), serverNamed(c.t, c.api, "shop-web-1")))
		return []string{"publish"}
	default:
		c.count = 0
		return []string{"destroy", "--yes", "--delete-volumes"}
	}
	// A machine is told from its successor by a file of its own.
	const script = `[ -s "$HOME/machine" ] || od -An -N8 -tx8 /dev/urandom | tr -d ' ' >"$HOME/machine"
echo "$(cat "$HOME/machine")/$SLIPWAY_TASK/${PARAM_VERSION-}" >>"$T/ran"
echo "${PARAM_PASSWORD-}"; echo "${PARAM_PASSWORD-none}" >"$SLIPWAY_SECRET_OUTPUTS/password"; sleep 0.2`
	c.task("os", script)
	c.task("app", script)
	c.spec(fmt.Sprintf(`
hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 2222}]}
pools: {web: {count: %d, type: cx23, image: debian-12, tasks: [os, app]}}
tasks:
  app: {depends_on: [{task: os, pool: web}], on_change: install, params: {version: %d, password: {env: PASSWORD}}}
dns: {example.com: {provider: hetzner}}
services: {web: {instances: {pool: web}, port: 2222, drain: 0, load_balancer: {provider: hetzner, port: 8001}, dns: {name: %s}}}`, c.count, c.version, c.record))
	return args
}

// awaitProgress goes by work done and not by time, so that a fault comes in mid-run on a machine of any speed.
func (c *chaos) awaitProgress(command *process, steps int) {
	progress := func() int { return len(c.cloud.Requests()) + 3*len(c.started()) }
	goal := progress() + steps
	peer.Await(c.t, "the command to get on", func() bool { return command.ended() || progress() >= goal })
}

// strike causes one fault, and reports whether the command has to be started again.
func (c *chaos) strike(command *process) (name string, restart bool) {
	// Drawn whatever the fault, so that timing cannot change what a seed draws next.
	choice, method, times, victim := c.random.IntN(8), []string{"GET", "POST", "*"}[c.random.IntN(3)], 1+c.random.IntN(2), c.random.IntN(2)
	inject := func(fault hcloudsim.Fault) string {
		for _, path := range []string{"/*", "/*/*", "/*/*/*", "/*/*/*/*"} {
			fault.Request, fault.Times = method+" "+path, times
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
			if machine := c.cloud.Machine(fmt.Sprint("shop-web-", i)); machine != nil {
				machine.Cut()
			}
		}
		return "cut SSH", false
	case 4:
		return "429" + inject(hcloudsim.Fault{Code: "rate_limit_exceeded"}), false
	case 5:
		return "500" + inject(hcloudsim.Fault{Code: "server_error"}), false
	}
	return "no reply" + inject(hcloudsim.Fault{LoseReply: true}), false
}

func (c *chaos) checkCloud() {
	balancers, err := c.api.LoadBalancer.All(c.t.Context())
	require.NoError(c.t, err)
	zones, err := c.api.Zone.All(c.t.Context())
	require.NoError(c.t, err)
	if c.count == 0 {
		assert.Empty(c.t, everything(c.t, c.api))
		assert.Zero(c.t, len(balancers)+len(zones))
		return
	}
	wanted := []string{"firewalls shop-default", "networks shop-network", "ssh_keys shop"}
	for i := 1; i <= c.count; i++ {
		wanted = append(wanted, fmt.Sprint("servers shop-web-", i))
	}
	assert.ElementsMatch(c.t, wanted, everything(c.t, c.api))
	require.Len(c.t, balancers, 1)
	assert.Len(c.t, balancers[0].Targets, c.count)
	front := balancers[0].PublicNet
	assert.Equal(c.t, []string{c.record + " A 60 " + front.IPv4.IP.String(), c.record + " AAAA 60 " + front.IPv6.IP.String()}, zoneLines(c.t, c.api))
}

// checkScripts asks for more than that no attempt starts twice: no script fails here, so none may run twice at all.
func (c *chaos) checkScripts() {
	ran := inOrder(strings.Fields(c.read("trace/ran"))...)
	assert.Equal(c.t, slices.Compact(slices.Clone(ran)), ran)
	for i := 1; i <= c.count; i++ {
		machine := strings.TrimSpace(inside(c.t, c.cloud, fmt.Sprint("shop-web-", i), "/home/machine"))
		assert.Subset(c.t, ran, []string{machine + "/os/", fmt.Sprint(machine, "/app/", c.version)})
	}
}

func (c *chaos) checkLedgers() {
	servers := c.status().Servers
	require.Len(c.t, servers, c.count)
	for _, server := range servers {
		assert.Equal(c.t, serverNamed(c.t, c.api, "shop-"+server.Name).ID, server.ProviderID)
		require.Len(c.t, server.Tasks, 2)
		for _, task := range server.Tasks {
			assert.Equal(c.t, "completed", task.State)
			marker := inside(c.t, c.cloud, "shop-"+server.Name, "/var/lib/slipway/shop/"+server.Name+"/done/"+task.Name)
			assert.Contains(c.t, marker, fmt.Sprintf("v1 %s/%d-", task.Name, task.Attempts))
		}
	}
}
