//go:build bench

package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// These tests print figures, and check only what does not depend on the machine's speed. make bench runs them, one at a
// time.

func figure(work, format string, args ...any) {
	fmt.Printf("FIGURE %-52s %s\n", work, fmt.Sprintf(format, args...))
}

// timed returns how many seconds a whole process takes.
func (w *workstation) timed(program string, args ...string) float64 {
	w.t.Helper()
	began := time.Now()
	output, err := w.command(program, args...).CombinedOutput()
	require.NoError(w.t, err, "%s", tail(string(output), 3000))
	return time.Since(began).Seconds()
}

func median(measure func(round int) float64) float64 {
	all := []float64{measure(0), measure(1), measure(2)}
	return slices.Sorted(slices.Values(all))[1]
}

// bypassRelay makes specs reach the sshd without the relay, which would be measured too.
func (w *workstation) bypassRelay() (ip, port string) {
	ip, port, _ = net.SplitHostPort(w.host.Direct)
	w.host.Port, _ = strconv.Atoi(port)
	w.host.IP = ip
	return ip, port
}

func (w *workstation) trivialTasks() (names []string) {
	for i := range 10 {
		names = append(names, fmt.Sprint("t", i))
		w.write("tasks/"+names[i]+"/install.sh", "#!/bin/sh\ntrue\n")
	}
	return names
}

// timeBareSSH returns how many seconds the same number of trivial commands take over plain SSH.
func (w *workstation) timeBareSSH(hosts, scripts int) float64 {
	signer, err := ssh.ParsePrivateKey([]byte(w.read("id")))
	require.NoError(w.t, err)
	config := &ssh.ClientConfig{
		User:            w.host.User,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	}

	began := time.Now()
	var group errgroup.Group
	for range hosts {
		group.Go(func() error {
			connection, err := ssh.Dial("tcp", w.host.Direct, config)
			if err != nil {
				return err
			}
			defer connection.Close()
			for range scripts {
				session, err := connection.NewSession()
				if err != nil {
					return err
				}
				if err := session.Run("sh -c true"); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(w.t, group.Wait())
	return time.Since(began).Seconds()
}

func TestBenchFiftyHosts(t *testing.T) {
	w := withHost(t)
	w.serveEmbedded()
	ip, port := w.bypassRelay()
	tasks := w.trivialTasks()
	servers := ""
	inventory := ""
	play := "- {hosts: all, gather_facts: false, strategy: free, tasks: ["
	sockets, err := os.MkdirTemp("", "cp")
	require.NoError(t, err)
	defer os.RemoveAll(sockets)
	for i := range 50 {
		servers += fmt.Sprintf("  h%d: {@HOST@, tasks: [%s]}\n", i, strings.Join(tasks, ", "))
		inventory += fmt.Sprintf("h%d ansible_host=%s ansible_port=%s ansible_user=%s ", i, ip, port, w.host.User)
		inventory += fmt.Sprintf("ansible_control_path=%s/%d ansible_remote_tmp=%s\n", sockets, i, w.path("ansible"))
	}
	for _, task := range tasks {
		play += "{script: tasks/" + task + "/install.sh}, "
	}
	w.write("inventory", inventory)
	w.write("play.yaml", play+"]}")
	w.write("ansible.cfg", `[defaults]
forks = 50
host_key_checking = false
private_key_file = id
[ssh_connection]
pipelining = true
ssh_args = -F /dev/null -o ControlMaster=auto -o ControlPersist=10s -o UserKnownHostsFile=/dev/null
`)

	floor := median(func(int) float64 { return w.timeBareSSH(50, 10) })
	again := []float64{}
	first := median(func(round int) float64 {
		w.spec("\nservers:\n" + servers)
		w.edit("name: shop", fmt.Sprint("name: shop", round))
		took := w.timed(binary("slipway"), "apply", "--yes")
		again = append(again, w.timed(binary("slipway"), "apply", "--yes"))
		return took
	})
	rerun := median(func(round int) float64 { return again[round] })
	figure("50 hosts x 10 scripts", "Slipway %.2f s, again %.2f s; bare SSH %.2f s", first, rerun, floor)
	t.Run("Ansible", func(t *testing.T) {
		ansible := w.with("LC_ALL=C.UTF-8")
		ansibleAgain := []float64{}
		ansible.t = t
		playbook := peer.Find(t, "ansible-playbook")
		theirs := median(func(int) float64 {
			took := ansible.timed(playbook, "-i", "inventory", "play.yaml")
			ansibleAgain = append(ansibleAgain, ansible.timed(playbook, "-i", "inventory", "play.yaml"))
			time.Sleep(11 * time.Second) // Ansible keeps its connections for ten seconds.
			return took
		})
		theirsAgain := median(func(round int) float64 { return ansibleAgain[round] })
		figure(
			"the same with Ansible",
			"%.2f s, again %.2f s: Slipway is %.1fx and %.0fx faster",
			theirs,
			theirsAgain,
			theirs/first,
			theirsAgain/rerun,
		)
	})
}

func TestBenchACriticalPath(t *testing.T) {
	w := withHost(t)
	w.serveEmbedded()
	w.bypassRelay()
	spec := "\nservers:\n"
	for i := range 20 {
		stage := fmt.Sprintf("{name: stage, depends_on: [{task: stage, role: r%d}]}", i/4-1)
		if i < 4 {
			stage = "stage"
		}
		spec += fmt.Sprintf("  h%d: {@HOST@, role: r%d, parallel_tasks: 2, tasks: [%s, aside]}\n", i, i/4, stage)
	}
	w.write("tasks/stage/install.sh", "sleep 2")
	w.write("tasks/aside/install.sh", "sleep 3")
	took := median(func(round int) float64 {
		w.spec(spec)
		w.edit("name: shop", fmt.Sprint("name: shop", round))
		return w.timed(binary("slipway"), "apply", "--yes")
	})
	figure("20 hosts, five stages of 2 s across servers", "%.2f s: %.2fx the critical path", took, took/10)
}

// assertWithinLimits checks the length and the size of every history, and the size of every event.
func (w *workstation) assertWithinLimits(address, label string, largestPayload int) {
	var events, size, payload int
	for _, run := range w.histories(address) {
		events = max(events, len(run.History.GetEvents()))
		size = max(size, proto.Size(run.History))
		for _, event := range run.History.GetEvents() {
			payload = max(payload, proto.Size(event))
		}
	}
	figure(label, "longest history %d events, largest %d KiB; largest event %d KiB", events, size>>10, payload>>10)
	assert.LessOrEqual(w.t, events, 10_000)
	assert.LessOrEqual(w.t, size, 10<<20)
	assert.LessOrEqual(w.t, payload, largestPayload)
}

func (w *workstation) eventsOfAllServers(address string) (events int64) {
	c := w.dial(address)
	for _, server := range w.status().Servers {
		described, err := c.DescribeWorkflowExecution(w.t.Context(), "server/shop/"+server.Name, "")
		require.NoError(w.t, err)
		events += described.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	return events
}

func benchScale(t *testing.T, count int, onPostgreSQL bool) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{ActionTime: time.Second, BootTime: 2 * time.Second})
	label := fmt.Sprintf("%d servers", count)
	var worker *process
	var address string
	if onPostgreSQL {
		w, address = w.onPostgreSQL()
		worker = w.startRemoteWorker().prints("Ready")
		label = label + " on PostgreSQL"
	} else {
		server := w.serveEmbedded()
		worker = server.process
		address = server.Address
	}
	w.spec(fmt.Sprintf(`
pools: {web: {count: %d, type: cx23, image: debian-12, tasks: [%s]}}`, count, strings.Join(w.trivialTasks(), ", ")))
	took := w.timed(binary("slipway"), "apply", "--yes")
	requests := len(cloud.Requests())
	figure(
		label+" x 10 tasks",
		"%.1f s: %.0f ms and %.2f requests a server; peak memory %d MiB",
		took,
		1000*took/float64(count),
		float64(requests)/float64(count),
		worker.peakMemory()>>20,
	)
	figure(label+": status", "%.2f s", median(func(int) float64 { return w.timed(binary("slipway"), "status") }))
	before := w.eventsOfAllServers(address)
	took = w.timed(binary("slipway"), "sync")
	figure(
		label+": sync",
		"%.1f s, %d requests, %d events on server workflows",
		took,
		len(cloud.Requests())-requests,
		w.eventsOfAllServers(address)-before,
	)
	figure(label+": apply with nothing to do", "%.1f s", w.timed(binary("slipway"), "apply", "--yes"))
	w.assertWithinLimits(address, label+": histories", 512<<10)
}

func TestBenchAHundred(t *testing.T)     { benchScale(t, 100, false) }
func TestBenchFiveHundred(t *testing.T)  { benchScale(t, 500, false) }
func TestBenchAThousand(t *testing.T)    { benchScale(t, 1000, false) }
func TestBenchOnPostgreSQL(t *testing.T) { benchScale(t, 1000, true) }

func TestBenchCommands(t *testing.T) {
	w := withHost(t)
	tasks := strings.Join(w.trivialTasks(), ", ")
	w.spec("pools: {web: {count: 5000, type: cx23, image: debian-12, tasks: [" + tasks + "]}}")
	figure("validate of 5,000 servers", "%.2f s", median(func(int) float64 {
		return w.timed(binary("slipway"), "validate")
	}))
	w.spec("servers: {a: {@HOST@, tasks: [t0]}, b: {@HOST@, tasks: [t0]}, c: {@HOST@, tasks: [t0]}}")
	w.ok("apply", "--yes")
	figure("status of 3 servers, with no server running", "%.2f s", median(func(int) float64 {
		return w.timed(binary("slipway"), "status")
	}))
}

// One machine cannot run all the limits at once. So 5,000 servers are only planned, and 200 tasks run on one server,
// where they fail with long output.
func TestBenchASpecAtTheLimits(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{})
	w.startHost()
	address := w.serveEmbedded().Address
	var tasks []string
	for i := range 200 {
		tasks = append(tasks, fmt.Sprintf("%s%03d", strings.Repeat("t", 60), i))
		w.write("tasks/"+tasks[i]+"/install.sh", `yes "$(printf %0200d 0)" | head -n 50; exit 1`)
	}
	w.spec("\npools: {web: {count: 5000, type: cx23, image: debian-12, tasks: [" + strings.Join(tasks, ", ") + "]}}")
	figure("plan of 5,000 servers x 200 tasks", "%.1f s", w.timed(binary("slipway"), "plan"))
	w.edit("count: 5000", "count: 5001")
	w.start("plan").exits(2).prints("limit of 5,000")
	w.spec("\nservers: {a: {@HOST@, parallel_tasks: 8, tasks: [" + strings.Join(tasks, ", ") + "]}}")
	for range 4 {
		w.fails("apply", "--yes").prints("200 failed")
	}
	// Temporal only warns of a payload below 2 MiB.
	w.assertWithinLimits(address, "a spec at the limits: histories", 2<<20)
}
