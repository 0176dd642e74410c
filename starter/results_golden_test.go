package starter

import (
	"reflect"
	"testing"

	"github.com/slipway/slipway/testsuite/golden"
	"github.com/slipway/slipway/testsuite/source"
)

// Scripts read these results. Those whose types other packages own are in testsuite/golden.
func TestJSONResultsKeepTheirFields(t *testing.T) {
	product := source.Parse(t)
	covered := golden.Check(t, product, golden.Formats{
		"result/error":             reflect.TypeFor[errorReport](),
		"result/notice":            reflect.TypeFor[notice](),
		"result/detach":            reflect.TypeFor[detached](),
		"result/doctor":            reflect.TypeFor[findings](),
		"result/enroll-approve":    reflect.TypeFor[admitted](),
		"result/init":              reflect.TypeFor[scaffolded](),
		"result/validate":          reflect.TypeFor[validSpec](),
		"result/version":           reflect.TypeFor[versions](),
		"result/worker":            reflect.TypeFor[working](),
		"result/server":            reflect.TypeFor[serving](),
		"result/server-status":     reflect.TypeFor[serverStatus](),
		"result/server-env":        reflect.TypeFor[environment](),
		"result/server-backup":     reflect.TypeFor[stateCopy](),
		"result/server-setup":      reflect.TypeFor[setUp](),
		"result/server-reset":      reflect.TypeFor[stateReset](),
		"result/server-rotate-key": reflect.TypeFor[rotated](),
	})
	for _, name := range product.JSONStructs() {
		if name.Dir == "starter" && !covered[name] {
			t.Errorf("%s is in no golden file; list it in this test", name.Name)
		}
	}
}
