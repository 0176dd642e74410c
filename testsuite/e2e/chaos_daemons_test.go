package e2e

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// daemons is what keeps runs going: slipway server, or a Temporal of its own with two workers.
type daemons struct {
	operator *world
	address  string
	temporal *process
	workers  []*process
}

func startDaemons(w *world, external bool) *daemons {
	d := &daemons{operator: w}
	if external {
		_, port := sshd.Address()
		d.address = fmt.Sprint("127.0.0.1:", port)
		w.env = append(w.env, "TEMPORAL_ADDRESS="+d.address)
		d.workers = make([]*process, 2)
	}
	d.startTemporal()
	for i := range d.workers {
		d.workers[i] = w.start("worker").says("Ready")
	}
	return d
}

func (d *daemons) startTemporal() {
	w := d.operator
	if d.workers != nil {
		_, port, _ := strings.Cut(d.address, ":")
		d.temporal = w.temporal(d.address, "server", "start-dev", "--headless", "--port", port, "--db-filename", w.path("temporal.db"), "--sqlite-pragma", "journal_mode=wal").says("Server:")
		return
	}
	// A command that is running may have been quicker to start a server. That one ends with the command.
	d.temporal = w.start("server", "--json")
	peer.Await(w.t, "the server to start", func() bool { return d.temporal.ended() || strings.Contains(d.temporal.output(), "}") })
	d.address = decode[struct{ Address string }](d.temporal).Address
}

func (d *daemons) killTemporal() {
	if d.workers == nil {
		d.operator.killEmbeddedServer()
	}
	_ = d.temporal.command.Process.Kill() // It may just have been.
	peer.Await(d.operator.t, "Temporal to die", d.temporal.ended)
	d.startTemporal()
}

// without does something while nothing but commands starts the embedded server, and carries out runs.
func (d *daemons) without(do func()) {
	_ = d.temporal.command.Process.Signal(syscall.SIGTERM) // It has ended if a command was quicker to start a server.
	peer.Await(d.operator.t, "the server to stop", func() bool { return d.temporal.ended() && !d.operator.serverRuns() })
	do()
	peer.Await(d.operator.t, "the commands' server to stop", func() bool { return !d.operator.serverRuns() })
	d.startTemporal()
}

func (d *daemons) killWorker(i int) {
	if d.workers == nil {
		d.killTemporal()
		return
	}
	d.workers[i].kill()
	d.workers[i] = d.operator.start("worker").says("Ready")
}
