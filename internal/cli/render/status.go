package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// Status is how a cluster stands. Its JSON is what scripts get.
type Status struct {
	Cluster     string       `json:"cluster"`
	UID         string       `json:"uid,omitempty"`
	Environment string       `json:"environment,omitempty"`
	Generation  int          `json:"generation"`
	Destroyed   bool         `json:"destroyed,omitempty"`
	LastRun     *cluster.Run `json:"last_run,omitempty"`
	Servers     []Server     `json:"servers"`
	// Machines have phoned home, and are no servers yet.
	Machines []Machine `json:"machines,omitempty"`
	Publication
	// Resources are the shared ones, as of the last apply. Unknown is what a recovery could not restore.
	Resources cluster.Resources `json:"resources,omitempty"`
	Unknown   []string          `json:"unknown,omitempty"`
	// Backups is set for a Kubernetes cluster that Slipway has built.
	Backups *LastBackup `json:"backups,omitempty"`
	// WaitingFor is set while the last run waits for something that is no server's.
	WaitingFor string `json:"waiting_for,omitempty"`
	// Failing is what Temporal keeps retrying.
	Failing []entity.Failure `json:"failing,omitempty"`
	// Convergence is that of the last apply or converge.
	Convergence *converge.Report `json:"convergence,omitempty"`
	LastSync    *LastSync        `json:"last_sync,omitempty"`
	Schedule    *Schedule        `json:"sync_schedule,omitempty"`
}

// Server is how one server stands.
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
	stopped       string
	finished      bool
}

// Task is a ledger entry and, in a run's result, what that run did about it.
type Task struct {
	ledger.Entry
	Result       dag.Status `json:"result,omitempty"`
	ResultReason string     `json:"result_reason,omitempty"`
}

func newServer(state protocol.ServerState) Server {
	server := Server{
		Name: state.Name, State: state.NodeState(), MachineID: state.Host.FleetNode.MachineID, ProviderState: state.ProviderState, Unreachable: state.Unreachable, ProviderID: state.ProviderID,
		Role: state.Host.Role, Pool: state.Host.Pool, Labels: state.Host.Labels,
		PublicIP: state.PublicIP, PrivateIP: state.PrivateIP, HostKey: string(state.HostKey), Volumes: state.Volumes, Tasks: []Task{},
	}
	job := state.Job
	if job != nil {
		server.WaitingFor, server.Error, server.Warnings, server.finished = job.WaitingFor, job.Error, job.Warnings, job.Done
	}
	for _, entry := range state.Entries {
		server.Tasks = append(server.Tasks, Task{Entry: entry})
	}
	return server
}

// NewStatus puts a cluster's state and its servers' together.
func NewStatus(state cluster.State, servers []protocol.ServerState) Status {
	status := Status{
		Cluster: state.Cluster, UID: state.UID, Environment: state.Environment, Generation: state.Generation,
		Destroyed: state.Destroyed, Servers: []Server{},
	}
	n := len(state.Runs)
	if n > 0 {
		status.LastRun = &state.Runs[n-1]
	}
	for _, resource := range state.UnlessDestroyed().Resources {
		if resource.ID != 0 {
			status.Resources = append(status.Resources, resource)
		}
	}
	// Once an apply has succeeded, nothing waits for what a recovery could not restore.
	for _, run := range state.Runs {
		if run.Operation == cluster.Recover {
			status.Unknown = state.UnlessDestroyed().Unknown
		} else if run.Operation == cluster.Apply && run.State == cluster.Succeeded {
			status.Unknown = nil
		}
	}
	dropped := map[string]bool{}
	for _, member := range state.Roster {
		dropped[member.Name] = member.Dropped
	}
	for _, serverState := range servers {
		server := newServer(serverState)
		server.Dropped = dropped[server.Name]
		status.Servers = append(status.Servers, server)
	}
	return status
}

// Write shows the status as a table with a row for each task.
func (s Status) Write(out io.Writer) {
	name := s.Cluster
	if s.Environment != "" {
		name += " (" + s.Environment + ")"
	}
	switch {
	case s.Destroyed:
		fmt.Fprintf(out, "Cluster %s has been destroyed.\n", name)
	case s.Generation == 0:
		fmt.Fprintf(out, "Cluster %s has not been applied yet.\n", name)
	default:
		fmt.Fprintf(out, "Cluster %s, generation %d.\n", name, s.Generation)
	}
	run := s.LastRun
	if run != nil {
		fmt.Fprintf(out, "Run %d, %s by %s, started %s: %s.\n", run.Number, run.Title(), run.RequestedBy, Timestamp(run.StartedAt), run.State)
	}
	writeLastBackup(out, s.Backups)
	if s.WaitingFor != "" {
		fmt.Fprintf(out, "It is waiting for %s.\n", s.WaitingFor)
	}
	for _, failure := range s.Failing {
		fmt.Fprintf(out, "Failing: %s\n", failure)
	}
	s.writeSync(out)
	defer writeLastConvergence(out, s.Convergence)
	defer s.writeServices(out)
	defer writeMachines(out, s.Machines)
	if len(s.Servers) == 0 {
		return
	}
	fmt.Fprintln(out)
	rows := [][]string{{"SERVER", "NODE", "PROVIDER", "ADDRESS", "TASK", "STATE", "ATTEMPTS", "DETAIL"}}
	for _, server := range s.Servers {
		rows = append(rows, server.rows()...)
	}
	WriteTable(out, rows)
	resources := slices.Clone(s.Resources)
	for _, server := range s.Servers {
		resources = append(resources, server.Volumes...)
	}
	writeResources(out, resources)
	for _, server := range s.Servers {
		server.writeNotes(out)
	}
	writeEach(out, "Not recovered: ", s.Unknown)
}

func (s Server) rows() [][]string {
	lead := []string{s.Name, string(s.State), s.condition(), cmp.Or(s.PublicIP, s.PrivateIP, "-")}
	if len(s.Tasks) == 0 {
		return [][]string{append(lead, "-", "", "", "")}
	}
	var rows [][]string
	for _, task := range s.Tasks {
		rows = append(rows, append(lead, task.Task, string(task.State), fmt.Sprint(task.Attempts), task.detail()))
		lead = make([]string, len(lead))
	}
	return rows
}

func (t Task) detail() string {
	notes := []string{t.Reason}
	switch t.State {
	case ledger.Completed:
		notes = []string{Timestamp(t.EndedAt), t.Reason}
	case ledger.Running:
		notes = []string{"since " + Timestamp(t.StartedAt)}
	default:
	}
	last := t.Last
	if last.Number > 0 && last.Operation != op.Install {
		notes = append(notes, string(last.Operation)+" "+string(last.State))
	}
	if t.Outdated {
		notes = append(notes, "outdated")
	}
	if t.Dropped {
		notes = append(notes, "no longer in the spec")
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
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

// WriteTable aligns rows in columns.
func WriteTable(out io.Writer, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A builder cannot fail.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}
