package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrollment"
)

// Machine is one that has phoned home. Its JSON is what scripts get.
type Machine struct {
	enrollment.HeldClaim
	// Server is set for one that has been taken in, and waits for its run.
	Server string `json:"server,omitempty"`
}

// AddMachines adds those that the roster lacks.
func (s *Status) AddMachines(register enrollment.Registry, state cluster.State) {
	members := map[string]bool{}
	for _, member := range state.Roster {
		members[member.Name] = true
	}
	for _, record := range register.Machines {
		if !members[record.Name] {
			claim := enrollment.Claim{MachineID: record.ID, Hostname: record.Hostname, Addresses: []string{record.Address}, HostKey: record.HostKey}
			s.Machines = append(s.Machines, Machine{Server: record.Name, HeldClaim: enrollment.HeldClaim{Claim: claim, Status: enrollment.Enrolled, Reason: "as " + record.Name + ", with the next run"}})
		}
	}
	for _, held := range register.HeldClaims {
		s.Machines = append(s.Machines, Machine{HeldClaim: held})
	}
}

func writeMachines(out io.Writer, machines []Machine) {
	if len(machines) == 0 {
		return
	}
	rows := [][]string{{"MACHINE", "HOSTNAME", "ADDRESS", "HOST KEY", "STATE", "DETAIL"}}
	for _, m := range machines {
		rows = append(rows, []string{m.MachineID, m.Hostname, m.Addresses[0], m.HostKey.Fingerprint(), string(m.Status), m.Reason})
	}
	fmt.Fprintln(out)
	WriteTable(out, rows)
	if slices.ContainsFunc(machines, func(m Machine) bool { return m.Status == enrollment.Pending }) {
		fmt.Fprintln(out, "Decide about those that are pending with: slipway node approve|reject MACHINE")
	}
}
