package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/livetest"
	"github.com/slipway/slipway/testsuite/peer"
)

// liveScenario holds what differs between the real Hetzner and the stand-in.
type liveScenario struct {
	name, zone     string
	sshPort        int
	api            livetest.Config
	hasRealServers bool
}

// liveSpec has one of every resource, in four servers. The balancer's service is SSH, which needs no installation.
const liveSpec = `
name: %s
ssh: {key: id, port: %d}
hetzner:
  location: fsn1
  network: {range: 10.0.0.0/16, subnets: {front: 10.0.1.0/24, back: 10.0.2.0/24}, nat: edge}
  firewall: [{port: %[2]d}]
floating_ips: {front: {server: edge}}
images: {base: {type: cx23, image: debian-12, tasks: [base]}}
servers:
  edge: {type: cx23, image: ubuntu-24.04, subnet: front, placement_group: all}
  app: {type: cx23, image: ubuntu-24.04, subnet: front, public_ip: false}
  cache: {type: cx23, image: debian-13, subnet: back, public_ip: false, user_data: %[4]q}
  db:
    type: cx23
    image: base
    subnet: back
    public_ip: false
    placement_group: all
    tasks: [base, store]
    volumes: [{name: data, size: 10, mount: /srv/data}]
dns: {%[3]s: {provider: hetzner}}
services:
  login:
    instances: {servers: [app, db]}
    port: %[2]d
    drain: 0
    load_balancer: {provider: hetzner, port: 8001}
    dns: {}
`

// liveRun is a liveScenario under way. It relies on nothing that only the stand-in has.
type liveRun struct {
	*workstation
	liveScenario
	recorder *livetest.Recorder
}

// runLiveScenario probes the API, and then builds, changes and destroys a cluster. It ends with a summary, even after a
// failure, and fails if the transcript contradicts an assumption.
func (w *workstation) runLiveScenario(scenario liveScenario) {
	recorder, err := livetest.NewRecorder(scenario.api)
	require.NoError(w.t, err)
	l := liveRun{workstation: w, liveScenario: scenario, recorder: recorder}
	defer l.summarize()

	proxy := httptest.NewServer(recorder.Proxy())
	defer proxy.Close()
	w.env = append(w.env, "HCLOUD_ENDPOINT="+proxy.URL, "HCLOUD_TOKEN="+scenario.api.Token)

	ctx, stop := context.WithCancel(w.t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { recorder.Sample(ctx) })

	// The probe's server would be a fifth beside the cluster, so it shares the time of the image's build instead.
	probed := make(chan struct{})
	background.Go(func() {
		defer close(probed)
		assert.NoError(w.t, recorder.Probe(ctx, scenario.name))
	})
	defer func() { <-probed }()

	l.writeProject()
	// The test's own context has ended by the time its clean-ups run.
	defer l.destroy()
	l.run("image", "build")
	<-probed
	l.buildAndChange()
	l.checkGuests()
}

func (l liveRun) run(args ...string) string {
	l.t.Helper()
	output, err := l.command(binary("slipway"), args...).CombinedOutput()
	require.NoError(l.t, err, "slipway %s\n%s", args, output)
	return string(output)
}

func (l liveRun) writeProject() {
	l.write("tasks/base/install.sh", `echo baked >"${SIMHOST_ROOT-}/etc/baked"`)
	l.write("tasks/store/install.sh", `cat "${SIMHOST_ROOT-}/etc/baked" >>"${SIMHOST_ROOT-}/srv/data/rows"`)
	// Slipway compresses only the user data that is too large for Hetzner otherwise.
	large := "#cloud-config\nwrite_files: [{path: /etc/large, content: " + strings.Repeat("x", 40_000) + "}]"
	l.write("cluster.yaml", fmt.Sprintf(liveSpec, l.name, l.sshPort, l.zone, large))
}

func (l liveRun) buildAndChange() {
	l.run("apply", "--yes")
	l.run("plan", "--exit-code")

	l.edit("edge: {type: cx23", "edge: {type: cx33", "size: 10", "size: 11")
	l.run("apply", "--yes", "--allow-destroy", "--replace", "db")
	l.run("plan", "--exit-code")
	assert.Contains(l.t, l.run("ssh", "db", `cat "${SIMHOST_ROOT-}/srv/data/rows"`), "baked\nbaked\n")
	l.run("fip", "unassign", "front")
	l.run("fip", "assign", "front", "edge")

}

// checkGuests comes after the resize, which reboots edge. So it also shows that the floating IP and NAT survive a boot.
func (l liveRun) checkGuests() {
	all := []string{"edge", "app", "cache", "db"}
	// Status 2 means that cloud-init has only warned.
	l.check(livetest.CloudInitRuns, "cloud-init status || [ $? = 2 ]", all...)
	l.check(livetest.AddressIsLeased,
		`ip -o -4 address show | grep -o ' 10\.0\.[0-9.]*/32' && ip -4 route show | grep -o '^10.0.0.0/16 via 10.0.0.1'`,
		all...)

	// The restart returns before networkd has configured the links, and dropped what is not its own.
	restart := fmt.Sprintf("systemctl restart systemd-networkd && sleep %f && ", (10 * l.api.Interval).Seconds())
	floatingIP := l.floatingIP()
	l.check(livetest.FloatingIPStays, restart+"ip -o address show to "+floatingIP+"/32 | grep -o 'inet [^ ]*'", "edge")
	l.check(livetest.RouteStays, restart+"ip -4 route show default | grep 'via 10.0.0.1'", "app")

	// A simulated server has neither the files and programs of an image nor a way to the internet.
	if l.hasRealServers {
		l.check(livetest.ImageHasPrograms, "command -v runuser && grep 'includedir /etc/sudoers.d' /etc/sudoers && "+
			"grep '^Include /etc/ssh/sshd_config.d' /etc/ssh/sshd_config", all...)
		l.check(livetest.GzipIsDecoded, "wc -c </etc/large | grep -x 40000", "cache")
		l.check(livetest.UbuntuHasNetworkd, "networkctl list --no-legend eth0 | grep -w configured", "edge")
		l.check(livetest.InternetIsReached,
			"timeout 60 bash -c 'exec 3<>/dev/tcp/mirror.hetzner.com/80' && echo connected", "app", "cache", "db")
		l.recorder.CheckSSH(l.t.Context(), livetest.FloatingIPAnswers, hostPort(floatingIP, l.sshPort))
	}
}

// check notes that an assumption holds on each server where a script succeeds.
func (l liveRun) check(assumption, script string, servers ...string) {
	for _, server := range servers {
		output, err := l.command(binary("slipway"), "ssh", server, script).CombinedOutput()
		if err != nil {
			output = fmt.Appendf(output, " (%v)", err)
		}
		l.recorder.Note(livetest.Check{Assumption: assumption, Holds: err == nil, Output: server + ": " + string(output)})
	}
}

func (l liveRun) floatingIP() string {
	type floatingIP struct{ Address string }
	listed := decode[struct {
		FloatingIPs []floatingIP `json:"floating_ips"`
	}](l.ok("fip", "list", "--json"))
	require.Len(l.t, listed.FloatingIPs, 1)
	return listed.FloatingIPs[0].Address
}

func (l liveRun) destroy() {
	output := l.run("destroy", "--yes", "--delete-volumes", "--delete-images")
	assert.Contains(l.t, output, "No resource of this cluster costs money")
}

// summarize writes the summary beside the transcript, and checks that the transcript can be shared.
func (l liveRun) summarize() {
	require.NoError(l.t, l.recorder.Close())
	transcript, err := os.ReadFile(l.api.Path)
	require.NoError(l.t, err)
	for what, secret := range map[string]string{
		"the token":     l.api.Token,
		"a private key": "PRIVATE KEY",
		"a public key":  "AAAAC3NzaC1lZDI1NTE5",
		"user data":     "#cloud-config",
	} {
		assert.False(l.t, strings.Contains(string(transcript), secret), "do not share the transcript: it holds %s", what)
	}

	entries, err := livetest.Read(l.api.Path)
	require.NoError(l.t, err)
	summary := livetest.Summarize(entries)
	path := filepath.Join(filepath.Dir(l.api.Path), "live-summary.txt")
	require.NoError(l.t, os.WriteFile(path, []byte(summary.String()), 0o600))
	for _, finding := range summary {
		assert.NotEqual(l.t, livetest.Contradicted, finding.Verdict, finding.Assumption)
	}
	l.t.Logf("The transcript is %s, and this summary is %s.\n\n%s", l.api.Path, path, summary)
}

func TestTheLiveTestPassesOnTheStandIn(t *testing.T) {
	peer.Slow(t)
	w, _, api := withCloud(t, hcloudsim.Options{HealthInterval: 50 * time.Millisecond, RateLimit: 100_000})
	w.serve()
	w.runLiveScenario(liveScenario{
		name:    "shop",
		zone:    "example.com",
		sshPort: 2222,
		api: livetest.Config{
			Endpoint: w.getenv("HCLOUD_ENDPOINT"),
			Token:    token,
			Path:     w.path("transcript.jsonl"),
			Interval: 20 * time.Millisecond,
		},
	})
	assert.Empty(t, cloudResources(t, api))
	assert.Nil(t, cloudBalancer(t, api, "shop-login"))
	assert.Nil(t, must(api.Zone.GetByName(t.Context(), "example.com")))
}
