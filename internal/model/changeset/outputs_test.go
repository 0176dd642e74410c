package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestMissingOutputs(t *testing.T) {
	const source = `hetzner: {location: fsn1, firewall: [{port: 22}]}
pools: {web: {count: 2, type: cx23, image: debian-12, tasks: [os, app]}}
tasks: {app: {depends_on: [os], params: {dsn: {output: os.dsn}}}}`
	const lost = "lacks the output dsn of os on web-1, web-2, whose install it has not seen; add an update.sh"

	wrote := func(name string) ledger.Entry {
		return ledger.Entry{State: ledger.Completed, Attempts: 1, Outputs: digest.Digest(name)}
	}
	recovered := ledger.Entry{State: ledger.Completed}

	tests := map[string]struct {
		producer       ledger.Entry
		consumerInputs digest.Digest
		given          option
		isListed       bool
		warning        string
	}{
		"written": {producer: wrote("dsn"), consumerInputs: "hash"},
		"misspelt": {
			producer:       wrote("dns"),
			consumerInputs: "hash",
			isListed:       true,
			warning:        `os on web-1, web-2 has written no output "dsn"; did you mean "dns"?`,
		},
		"misspelt, outside the filter": {
			producer: wrote("dns"), consumerInputs: "hash", given: selecting(), warning: "has written no",
		},
		"the producer will run": {producer: ledger.Entry{State: ledger.Failed}, consumerInputs: "hash"},
		"lost, and received by a recovered task": {
			producer: recovered, consumerInputs: inputs.Fingerprint{}.Recovered("key"), warning: lost,
		},
		"lost, and received by a task with no fingerprint": {producer: recovered, warning: lost},
		"lost, and needed": {producer: recovered, consumerInputs: "hash", isListed: true, warning: lost},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			in := newInput(t, source, source)
			for i := range in.Records {
				record := &in.Records[i]
				producer := record.Find("os")
				producer.State = test.producer.State
				producer.Attempts = test.producer.Attempts
				producer.Outputs = test.producer.Outputs
				record.Find("app").Inputs = test.consumerInputs

				record.OutputNames = map[digest.Digest][]string{}
				for _, blob := range in.OutputBlobs(i) {
					record.OutputNames[blob] = []string{string(blob)}
				}
			}
			if test.given != nil {
				test.given(&in)
			}

			result := Compute(in)

			listed := TaskChange{
				Task:      "app",
				Operation: "update",
				Reason:    "it reads the output os.dsn, which is missing, so the apply fails",
				Servers:   []string{"web-1", "web-2"},
			}
			if test.isListed {
				assert.Equal(t, []TaskChange{listed}, result.Tasks)
			} else {
				assert.NotContains(t, result.Tasks, listed)
			}
			assertMentions(t, test.warning, result.Warnings)
		})
	}
}
