package starter

import (
	"path"
	"reflect"
	"slices"
	"testing"

	"github.com/slipway/slipway/internal/cli/admin"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/daemon"
	"github.com/slipway/slipway/internal/cli/doctor"
	"github.com/slipway/slipway/internal/cli/enroll"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/scaffold"
	"github.com/slipway/slipway/testsuite/golden"
	"github.com/slipway/slipway/testsuite/source"
)

// Scripts read these results. Those of package render and of the model are in testsuite/golden.
func TestJSONResultsKeepTheirFields(t *testing.T) {
	product := source.Parse(t)
	covered := golden.Check(t, product, golden.Formats{
		"result/error":             reflect.TypeFor[errorReport](),
		"result/notice":            reflect.TypeFor[console.Notice](),
		"result/detach":            reflect.TypeFor[runner.Detached](),
		"result/doctor":            reflect.TypeFor[doctor.Report](),
		"result/enroll-approve":    reflect.TypeFor[enroll.Approved](),
		"result/init":              reflect.TypeFor[scaffold.Result](),
		"result/validate":          reflect.TypeFor[specSummary](),
		"result/version":           reflect.TypeFor[versions](),
		"result/worker":            reflect.TypeFor[daemon.WorkerInfo](),
		"result/server":            reflect.TypeFor[daemon.ServerInfo](),
		"result/server-status":     reflect.TypeFor[admin.Status](),
		"result/server-env":        reflect.TypeFor[admin.Environment](),
		"result/server-backup":     reflect.TypeFor[admin.BackupResult](),
		"result/server-setup":      reflect.TypeFor[admin.SetupResult](),
		"result/server-reset":      reflect.TypeFor[admin.ResetResult](),
		"result/server-rotate-key": reflect.TypeFor[admin.RotatedKey](),
	})

	// testsuite/golden leaves these packages to this test.
	packages := []string{"starter", "admin", "console", "daemon", "doctor", "enroll", "runner", "scaffold"}
	for _, name := range product.JSONStructs() {
		if slices.Contains(packages, path.Base(name.Dir)) && !covered[name] {
			t.Errorf("%s in %s is in no golden file; list it in this test", name.Name, name.Dir)
		}
	}
}
