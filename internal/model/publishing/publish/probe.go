package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// ProbeResult is the result of a health probe. The zero value means that no probe could be made, which says nothing
// about the instance.
type ProbeResult string

// The results of a probe that was made.
const (
	ProbePassed ProbeResult = "passed"
	// ProbeFailed means that the instance refused the connection, or gave a wrong answer.
	ProbeFailed ProbeResult = "failed"
	// ProbeTimedOut means that nothing answered.
	ProbeTimedOut ProbeResult = "silent"
)

// Probe is one health probe of one instance.
type Probe struct {
	Result ProbeResult `json:"result,omitempty"`
	// Reason says why the probe did not pass.
	Reason string `json:"reason,omitempty"`
}

func (p Probe) passed() bool { return p.Result == ProbePassed }

func (p Probe) timedOut() bool { return p.Result == ProbeTimedOut }

// ProbeMethod says how to connect to an instance.
type ProbeMethod int

const (
	// NoConnection means that the result is known without connecting.
	NoConnection ProbeMethod = iota
	// ConnectDirectly connects from the worker.
	ConnectDirectly
	// ConnectOverSSH connects from the instance's own server.
	ConnectOverSSH
)

// ProbeTarget is an instance to probe, with what is known of its server.
type ProbeTarget struct {
	Health   desired.Health
	Instance desired.Instance
	Server   Server
	// BehindBastion is true if the worker reaches the server only through a bastion or a ProxyCommand.
	BehindBastion bool
	// InService is true once a run has finished setting the server up.
	InService bool
	// Tasks are the entries of the server's ledger.
	Tasks []ledger.Entry
}

// Address returns the IP address to probe, or "" if it is not known.
func (t ProbeTarget) Address() string { return t.Server.Address(t.Instance.Private) }

// Method decides how to probe the instance. With NoConnection, it also returns the result.
func (t ProbeTarget) Method() (ProbeMethod, Probe) {
	switch {
	case t.Server.Gone || t.Server.Off:
		return NoConnection, Probe{Reason: "the server does not run"}
	case t.Health.Type == desired.HealthHeartbeat:
		return NoConnection, Probe{}
	case t.Address() == "":
		return NoConnection, Probe{Reason: "the server's address is not known, or its name does not resolve"}
	case t.Health.Type == desired.HealthNone && t.isBeingSetUp():
		// Without a health check, nothing else keeps clients away from a server that is not finished.
		return NoConnection, Probe{Reason: "the server's tasks have not completed yet"}
	case t.Health.Type == desired.HealthNone:
		return NoConnection, Probe{Result: ProbePassed}
	case !t.needsSSH():
		return ConnectDirectly, Probe{}
	case t.Server.StateName == "":
		return NoConnection, Probe{Reason: "its probe needs SSH, which was skipped or has not reached the server yet"}
	default:
		return ConnectOverSSH, Probe{}
	}
}

func (t ProbeTarget) isBeingSetUp() bool {
	isIncomplete := func(task ledger.Entry) bool { return task.State != ledger.Completed }
	return !t.InService && slices.ContainsFunc(t.Tasks, isIncomplete)
}

// needsSSH follows health.via. By default, it is true where the worker is unlikely to have a route to the address.
func (t ProbeTarget) needsSSH() bool {
	if t.Health.Via != "" {
		return t.Health.Via == "ssh"
	}
	return t.Instance.Private || t.BehindBastion
}
