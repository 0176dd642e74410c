package payload

import (
	"path"
	"strings"

	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/taskdir"
)

// Check renders a task for a server and parses its shell scripts. folders holds each part's files. Every fault is a *Fault.
func Check(task *plan.Task, folders [][]taskdir.File, facts Facts) (faults []error) {
	for i, stored := range folders {
		for _, file := range stored {
			if !file.IsTemplate() && !file.IsScript() {
				continue
			}
			rendered, err := Render(task.Parts[i].Folder, []taskdir.File{file}, facts)
			if err == nil && file.IsScript() {
				_, notAnOp := op.Parse(strings.TrimSuffix(file.Target(), ".sh"))
				err = CheckSyntax(path.Join(task.Parts[i].Folder, file.Name), rendered[0], notAnOp != nil)
			}
			if err != nil {
				faults = append(faults, err)
			}
		}
	}
	return faults
}
