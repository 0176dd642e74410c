package e2e

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// daemons are the long-running processes: either slipway server, or an external Temporal with two workers.
type daemons struct {
	operator *workstation
	address  string
	temporal *process
	workers  []*process
}

func startDaemons(w *workstation, external bool) *daemons {
	d := &daemons{operator: w}
	if external {
		_, port := sshd.Address()
		d.address = fmt.Sprint("127.0.0.1:", port)
		w.env = append(w.env, "TEMPORAL_ADDRESS="+d.address)
		d.workers = make([]*process, 2)
	}
	d.startTemporal()
	for i := range d.workers {
		d.workers[i] = w.start("worker").prints("Ready")
	}
	return d
}

func (d *daemons) startTemporal() {
	w := d.operator
	if d.workers != nil {
		_, port, _ := strings.Cut(d.address, ":")
		d.temporal = w.temporal(d.address,
			"server", "start-dev", "--headless", "--port", port,
			"--db-filename", w.path("temporal.db"), "--sqlite-pragma", "journal_mode=wal",
		).prints("Server:")
		return
	}
	// A command that is running may have been quicker to start a server. That one ends with the command.
	d.temporal = w.start("server", "--json")
	peer.Await(w.t, "the server to start", func() bool {
		return d.temporal.ended() || strings.Contains(d.temporal.output(), "}")
	})
	d.address = decode[struct{ Address string }](d.temporal).Address
}

func (d *daemons) killTemporal() {
	if d.workers == nil {
		d.operator.killEmbeddedServer()
	}
	_ = d.temporal.command.Process.Kill() // It may be dead already.
	peer.Await(d.operator.t, "Temporal to die", d.temporal.ended)
	d.startTemporal()
}

// whileServerStopped stops slipway server while do runs. Each command then starts an embedded server, and is its own
// worker.
func (d *daemons) whileServerStopped(do func()) {
	// The process has ended already if a command was quicker to start a server.
	_ = d.temporal.command.Process.Signal(syscall.SIGTERM)
	peer.Await(d.operator.t, "the server to stop", func() bool {
		return d.temporal.ended() && !d.operator.embeddedServerRuns()
	})
	do()
	peer.Await(d.operator.t, "the commands' server to stop", func() bool { return !d.operator.embeddedServerRuns() })
	d.startTemporal()
}

func (d *daemons) killWorker(i int) {
	if d.workers == nil {
		d.killTemporal()
		return
	}
	d.workers[i].kill()
	d.workers[i] = d.operator.start("worker").prints("Ready")
}
