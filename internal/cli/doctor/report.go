package doctor

import (
	"io"
	"slices"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/protocol"
)

// Report is the result of slipway doctor and of slipway apply --check.
type Report struct {
	Cluster  string                    `json:"cluster"`
	Findings []protocol.InspectFinding `json:"findings"`
}

// Write writes a table with a row for each finding.
func (r *Report) Write(out io.Writer) {
	var rows [][]string
	for _, finding := range r.Findings {
		rows = append(rows, []string{string(finding.Result), finding.Subject, finding.Detail})
	}
	render.WriteTable(out, rows)
}

// add adds a check that has failed with err or, if that is nil, has passed with the given detail.
func (r *Report) add(subject, detail string, err error) {
	r.Findings = append(r.Findings, protocol.NewInspectFinding(subject, detail, err))
}

// print prints the report, and makes the command fail if any check has failed.
func (r *Report) print(c *console.Console, nextStep string) error {
	if err := c.Print(r); err != nil {
		return err
	}
	hasFailed := func(finding protocol.InspectFinding) bool { return finding.Result == protocol.InspectFailed }
	if slices.ContainsFunc(r.Findings, hasFailed) {
		return exit.With(exit.Failed)
	}
	c.Hint(nextStep)
	return nil
}
