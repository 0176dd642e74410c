package taskdir

import "github.com/slipway/slipway/internal/model/task/op"

// IsProbe reports whether the file is a task's probe.sh, or its template.
func (f File) IsProbe() bool { return f.HostPath() == op.Probe.Script() }

// IsRollback reports whether the file is a task's rollback.sh, or its template.
func (f File) IsRollback() bool { return f.HostPath() == "rollback.sh" }
