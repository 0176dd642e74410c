package changeset

import (
	"testing"

	"github.com/slipway/slipway/internal/model/desired"
)

const hostsSpec = `servers:
  nas: {address: nas.test, tasks: [os]}
  pi: {address: pi.test, tasks: [os]}`

func withoutHetzner(in *Input) { in.Project = nil }

func TestExistingHosts(t *testing.T) {
	runCases(t, hostsSpec, []testCase{
		{name: "no difference", given: []option{withoutHetzner}},
		{
			name:    "a new host",
			isNew:   true,
			given:   []option{withoutHetzner, selecting("nas")},
			changes: []string{"adopt host nas: the existing host at nas.test"},
		},
		{
			name:    "another address",
			edits:   []string{"nas.test", "files.test"},
			changes: []string{"change host nas: connect to files.test, in place of nas.test"},
		},
		{
			name:    "a new name",
			edits:   []string{"nas: {", "files: {renamed_from: nas, "},
			changes: []string{"change host files: rename from nas"},
		},
		{
			name:    "a new name without renamed_from",
			edits:   []string{"nas: {", "files: {"},
			changes: []string{"adopt host files: the existing host at nas.test"},
			warning: "files looks like a new name for nas",
		},
		{
			name:    "other authorized keys",
			given:   []option{func(in *Input) { in.Records[0].Host.SSH.AuthorizedKeys = "earlier" }},
			changes: []string{"change host nas: update authorized_keys"},
		},
		{
			name:    "a host that has left the spec stays",
			edits:   []string{"pi: {address: pi.test, tasks: [os]}", ""},
			warning: "forget it with: slipway destroy --server pi",
		},
		{
			name:    "a destroy only forgets a host",
			given:   []option{withoutHetzner, destroying, selecting("pi")},
			changes: []string{"forget host pi: keep the host pi.test; remove /var/lib/slipway there"},
		},
	})
}

func TestDrainingAndEnrollment(t *testing.T) {
	enrolledFromTemplate := func(in *Input) {
		in.Applied.Servers[1].Enrolled = true
		in.Applied.Servers[1].Template = "pool/edge"
	}
	awaited := func(in *Input) {
		in.Desired.Servers[1].Host = desired.Host{Name: "pi", FleetNode: desired.FleetNode{MachineID: "abc"}}
		in.Records[1] = ServerRecord{}
		selecting("nas")(in)
		in.WholeCluster = true
	}
	runCases(t, hostsSpec, []testCase{
		{
			name:    "a server starts draining",
			given:   []option{func(in *Input) { in.Desired.Servers[0].FleetNode.State = "draining" }},
			changes: []string{"change host nas: unpublish and drain it"},
		},
		{
			name:    "a server stops draining",
			given:   []option{func(in *Input) { in.Records[0].Drained = true }},
			changes: []string{"change host nas: put it back in service"},
		},
		{name: "a machine that has not phoned home", given: []option{awaited}, warning: "pi has yet to phone home"},
		{
			name:    "an enrolled machine that the desired state lacks",
			edits:   []string{"pi: {address: pi.test, tasks: [os]}", ""},
			given:   []option{enrolledFromTemplate},
			refusal: "pi has enrolled",
		},
	})
}
