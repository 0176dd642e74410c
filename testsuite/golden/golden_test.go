package golden

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/testsuite/source"
)

func TestOnlyAdditionsAreAccepted(t *testing.T) {
	type state string
	// The fields under test are nested in a slice and behind a pointer.
	sample := func(fields []reflect.StructField, states ...string) (reflect.Type, []byte) {
		format := reflect.SliceOf(reflect.PointerTo(reflect.StructOf(fields)))
		samples := newSampler(nil)
		samples.choices[source.NameOf(reflect.TypeFor[state]())] = states
		encoded, err := json.Marshal(samples.of(format))
		require.NoError(t, err)
		return format, encoded
	}
	field := func(name string, zero any, tag string) reflect.StructField {
		return reflect.StructField{Name: name, Type: reflect.TypeOf(zero), Tag: reflect.StructTag(`json:"` + tag + `"`)}
	}
	type fields = []reflect.StructField
	wait := field("Wait", text.Duration(0), "wait")
	status := field("Status", state(""), "status")
	_, stored := sample(fields{wait, status}, "off", "on")

	const (
		gone    = "$[].wait is gone"
		changed = "$[].wait was like"
	)
	same := []string{"off", "on"}
	cases := map[string]struct {
		fields fields
		states []string
		loss   string
	}{
		"a new field":         {fields{field("New", 0, "new"), wait, status}, same, ""},
		"a new value":         {fields{wait, status}, []string{"off", "on", "unknown"}, ""},
		"other names in Go":   {fields{status, field("Delay", text.Duration(0), "wait")}, same, ""},
		"a removed field":     {fields{status}, same, gone},
		"a renamed field":     {fields{field("Wait", text.Duration(0), "Wait"), status}, same, gone},
		"a number for a text": {fields{field("Wait", time.Duration(0), "wait"), status}, same, changed},
		"another syntax":      {fields{field("Wait", time.Time{}, "wait"), status}, same, changed},
		"a renamed value":     {fields{wait, status}, []string{"off", "running"}, "$[].status was like"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			format, current := sample(c.fields, c.states...)
			losses, err := Losses(stored, format, current)
			require.NoError(t, err)
			if c.loss == "" {
				assert.Empty(t, losses)
				return
			}
			require.Len(t, losses, 1)
			assert.Contains(t, losses[0], c.loss)
		})
	}
}
