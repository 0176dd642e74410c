package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrollment"
)

// Machine is a machine that has phoned home, and is not a server of the cluster.
type Machine struct {
	enrollment.HeldClaim
	// Server is set for a machine that has been accepted, and waits for the run that makes it a server.
	Server string `json:"server,omitempty"`
}

// AddMachines adds the machines of the registry that are not on the cluster's roster.
func (s *Status) AddMachines(registry enrollment.Registry, state cluster.State) {
	isMember := map[string]bool{}
	for _, member := range state.Roster {
		isMember[member.Name] = true
	}
	for _, record := range registry.Machines {
		if !isMember[record.Name] {
			s.Machines = append(s.Machines, acceptedMachine(record))
		}
	}
	for _, held := range registry.HeldClaims {
		s.Machines = append(s.Machines, Machine{HeldClaim: held})
	}
}

func acceptedMachine(record enrollment.Record) Machine {
	claim := enrollment.Claim{
		MachineID: record.ID,
		Hostname:  record.Hostname,
		Addresses: []string{record.Address},
		HostKey:   record.HostKey,
	}
	reason := "as " + record.Name + ", with the next run"
	return Machine{
		HeldClaim: enrollment.HeldClaim{Claim: claim, Status: enrollment.Enrolled, Reason: reason},
		Server:    record.Name,
	}
}

func writeMachines(out io.Writer, machines []Machine) {
	if len(machines) == 0 {
		return
	}

	rows := [][]string{{"MACHINE", "HOSTNAME", "ADDRESS", "HOST KEY", "STATE", "DETAIL"}}
	for _, m := range machines {
		fingerprint := m.HostKey.Fingerprint()
		rows = append(rows, []string{m.MachineID, m.Hostname, m.Addresses[0], fingerprint, string(m.Status), m.Reason})
	}
	fmt.Fprintln(out)
	WriteTable(out, rows)

	if slices.ContainsFunc(machines, func(m Machine) bool { return m.Status == enrollment.Pending }) {
		fmt.Fprintln(out, "Approve or reject a pending machine with: slipway node approve|reject MACHINE")
	}
}
