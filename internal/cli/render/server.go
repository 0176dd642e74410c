package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

// Server is one server in a Status, a Result or a SyncResult.
type Server struct {
	Name          string                 `json:"name"`
	State         desired.NodeState      `json:"state"`
	MachineID     string                 `json:"machine_id,omitempty"`
	ProviderState protocol.ProviderState `json:"provider_state"`
	Unreachable   bool                   `json:"unreachable,omitempty"`
	ProviderID    int64                  `json:"provider_id,omitempty"`
	Role          string                 `json:"role,omitempty"`
	Pool          string                 `json:"pool,omitempty"`
	Labels        map[string]string      `json:"labels,omitempty"`
	PublicIP      string                 `json:"public_ip,omitempty"`
	PrivateIP     string                 `json:"private_ip,omitempty"`
	HostKey       string                 `json:"host_key,omitempty"`
	Volumes       cluster.Resources      `json:"volumes,omitempty"`
	Dropped       bool                   `json:"dropped,omitempty"`
	WaitingFor    string                 `json:"waiting_for,omitempty"`
	Error         string                 `json:"error,omitempty"`
	Warnings      []string               `json:"warnings,omitempty"`
	Tasks         []Task                 `json:"tasks"`

	// stopReason says why the server's job started no more tasks.
	stopReason string
	isJobDone  bool
	// awaitsReplacement is true if the server still has the machine that its job was to replace.
	awaitsReplacement bool
}

// Task is a ledger entry and, in a run's result, what that run did about it.
type Task struct {
	ledger.Entry
	Result       dag.Status `json:"result,omitempty"`
	ResultReason string     `json:"result_reason,omitempty"`
}

func newServer(state protocol.ServerState) Server {
	server := Server{
		Name:          state.Name,
		State:         state.NodeState(),
		MachineID:     state.Host.FleetNode.MachineID,
		ProviderState: state.ProviderState,
		Unreachable:   state.Unreachable,
		ProviderID:    state.HetznerID,
		Role:          state.Host.Role,
		Pool:          state.Host.Pool,
		Labels:        state.Host.Labels,
		PublicIP:      state.PublicIP,
		PrivateIP:     state.PrivateIP,
		HostKey:       string(state.HostKey),
		Volumes:       state.Volumes,
		Tasks:         []Task{},
	}
	if state.Job != nil {
		server.WaitingFor = state.Job.WaitingFor
		server.Error = state.Job.Error
		server.Warnings = state.Job.Warnings
		server.stopReason = state.Job.StopReason
		server.isJobDone = state.Job.Done
	}
	for _, entry := range state.Entries {
		server.Tasks = append(server.Tasks, Task{Entry: entry})
	}
	return server
}

// describeProviderState also mentions it if a server that should answer SSH does not.
func (s Server) describeProviderState() string {
	shouldAnswer := s.ProviderState != protocol.ProviderOff && s.ProviderState != protocol.ProviderAbsent
	if s.Unreachable && shouldAnswer {
		return string(s.ProviderState) + ", no SSH"
	}
	return string(s.ProviderState)
}

// rows returns a row of the status table for each task. Only the first has the server's own columns.
func (s Server) rows() [][]string {
	address := cmp.Or(s.PublicIP, s.PrivateIP)
	serverColumns := []string{s.Name, string(s.State), s.describeProviderState(), orDash(address)}
	if len(s.Tasks) == 0 {
		return [][]string{append(serverColumns, "-", "", "", "")}
	}

	var rows [][]string
	for _, task := range s.Tasks {
		taskColumns := []string{task.Task, string(task.State), strconv.Itoa(task.Attempts), describeEntry(task.Entry)}
		rows = append(rows, slices.Concat(serverColumns, taskColumns))
		clear(serverColumns)
	}
	return rows
}

func (s Server) writeNotes(out io.Writer) {
	if s.Dropped {
		fmt.Fprintf(out, "%s is no longer in the spec; remove it with: slipway destroy --server %[1]s\n", s.Name)
	}
	if s.WaitingFor != "" {
		fmt.Fprintf(out, "%s is waiting for %s\n", s.Name, s.WaitingFor)
	}
	if s.Error != "" {
		fmt.Fprintf(out, "%s: %s\n", s.Name, s.Error)
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(out, "%s: warning: %s\n", s.Name, warning)
	}
}

// describeEntry returns what there is to say about a task besides its state.
func describeEntry(entry ledger.Entry) string {
	var notes []string
	switch entry.State {
	case ledger.Completed:
		notes = []string{Timestamp(entry.EndedAt), entry.Reason}
	case ledger.Running:
		notes = []string{"since " + Timestamp(entry.StartedAt)}
	default:
		notes = []string{entry.Reason}
	}

	// The entry's state is about the install, so any other operation is mentioned separately.
	last := entry.Last
	if last.Number > 0 && last.Operation != op.Install {
		notes = append(notes, fmt.Sprintf("%s %s", last.Operation, last.State))
	}
	if entry.Outdated {
		// The flag is also set for a task that has an update.sh, and that a rollout has not reached.
		notes = append(notes, "differs from the spec")
	}
	if entry.Dropped {
		notes = append(notes, "no longer in the spec")
	}
	return joinNonEmpty("; ", notes...)
}
