package render

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

func TestAWaitIsToldOnChangeOrEvery30Seconds(t *testing.T) {
	n, start := newNarrator(), time.Unix(0, 0)
	report := &converge.Report{Gates: []converge.Gate{{Name: converge.IngressGate, State: converge.Running, Deadline: start.Add(7 * time.Minute)}}}
	var told []string
	for second := range 80 {
		now := start.Add(time.Duration(second) * time.Second)
		report.Gates[0].Reason = "status 502"
		if second >= 40 {
			report.Gates[0].Reason = "status 503"
		}
		report.SetTimeLeft(now)
		for _, line := range n.gateLines(report, now) {
			told = append(told, line.message)
		}
	}
	assert.Equal(t, []string{
		"running, 7m left: status 502", "running, 6m30s left: status 502", "running, 6m20s left: status 503", "running, 5m50s left: status 503",
	}, told)
}
