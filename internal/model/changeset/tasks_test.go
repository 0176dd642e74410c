package changeset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOutdatedTaskIsADifferenceUnlessItsChangesAreIgnored(t *testing.T) {
	result := Compute(applying(t, web, web+"\ntasks: {os: {params: {v: 2}}}"))
	assert.False(t, result.IsEmpty())
	assert.Equal(t, 2, result.OutdatedCount())

	result = Compute(applying(t, web, web+"\ntasks: {os: {params: {v: 2}, on_change: ignore}}"))
	assert.Empty(t, result.Tasks)
}

func TestATaskWithoutRecordedFactsIsComparedWithTheLastApply(t *testing.T) {
	labelled := func(labels string) string { return strings.Replace(web, "tasks:", "labels: {"+labels+"}, tasks:", 1) }
	tasksFor := func(labels string) []TaskChange {
		in := applying(t, labelled("tier: a"), labelled(labels))
		in.Facts.Reads = [][]string{{".Server.Labels.tier"}}
		return Compute(in).Tasks
	}
	assert.Empty(t, tasksFor("tier: a, team: x"))

	tasks := tasksFor("tier: b")
	require.Len(t, tasks, 1)
	assert.Contains(t, tasks[0].Reason, "it reads .Server.Labels.tier")
}
