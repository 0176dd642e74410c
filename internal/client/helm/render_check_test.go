package helm

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/testsuite/peer"
)

const endless = "{{ range 100000000000000 }}{{ end }}"

// checkOf puts the source into a template of a dependency, after the include of another file.
func checkOf(source string, limit time.Duration) renderCheck {
	return renderCheck{
		Chart: chartSource{Files: []manifests.File{
			{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")},
			{Name: "templates/good.yaml", Data: []byte("# {")},
			{Name: "charts/db/Chart.yaml", Data: []byte("{apiVersion: v2, name: db, version: 1.0.0}")},
			{Name: "charts/db/templates/x.yaml", Data: []byte(`{{ include "shop/templates/good.yaml" 1 }}` + source)},
		}},
		Values:       []byte(`{"db": {"size": 3}}`),
		Release:      common.ReleaseOptions{Name: "live", IsUpgrade: true},
		Capabilities: common.Capabilities{APIVersions: common.VersionSet{"notes.test/v1"}},
		TimeLimit:    limit,
	}
}

func lookUpNotes(_, kind, namespace, name string) (jsonObject, error) {
	note := jsonObject{"count": 2, "namespace": namespace}
	switch {
	case kind != "Note":
		return jsonObject{}, nil
	case name == "":
		return jsonObject{"items": []any{note}}, nil
	}
	return note, nil
}

func TestAChartThatExceedsALimitIsStoppedAndItsFileIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		source, limit string
		// isVariant is true if a quicker case reaches the same limit in the same way.
		isVariant bool
	}{
		"a loop":               {source: endless, limit: "processor time"},
		"a loop in tpl":        {source: `{{ tpl "` + endless + `" . }}`, limit: "processor time", isVariant: true},
		"a refused allocation": {source: `{{ repeat 9000000000 "x" }}`, limit: "memory"},
		"a large variable":     {source: `{{ $kept := repeat 1200000000 "x" }}` + endless, limit: "memory"},
		"a growing list":       {source: `{{ range until 2000000000 }}{{ end }}`, limit: "memory", isVariant: true},
		"much output":          {source: `{{ repeat 70000000 "x" }}`, limit: "output"},
		"endless lookups":      {source: `{{ range 1000000 }}{{ lookup "v1" "Note" "" "a" }}{{ end }}`, limit: "lookups"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.isVariant {
				peer.Slow(t)
			}
			t.Parallel()
			timeLimit := time.Hour
			if c.limit == "processor time" {
				timeLimit = time.Second
			}
			err := checkOf(c.source, timeLimit).run(t.Context(), lookUpNotes)
			require.ErrorContains(t, err, "the template shop/charts/db/templates/x.yaml was stopped at the limit")
			assert.ErrorContains(t, err, c.limit)
		})
	}
}

func TestARenderCheckSeesTheValuesCapabilitiesAndLookupsThatHelmWill(t *testing.T) {
	const source = `{{ if and (eq .Values.size 3.0) .Release.IsUpgrade (.Capabilities.APIVersions.Has "notes.test/v1")
		(eq (lookup "v1" "Note" "here" "a").count 2) (eq (first (lookup "v1" "Note" "here" "").items).namespace "here")
		(not (lookup "v1" "Other" "" "a")) (not (lookup "v1" "Other" "" "")) }}{{ repeat 9000000000 "x" }}{{ end }}`
	assert.ErrorContains(t, checkOf(source, time.Hour).run(t.Context(), lookUpNotes), "memory")
}

func TestARenderCheckLeavesOtherErrorsToHelm(t *testing.T) {
	for _, source := range []string{"", `{{ fail "no" }}`, "{{ if }}", "\n: ["} {
		assert.NoError(t, checkOf(source, time.Hour).run(t.Context(), lookUpNotes), source)
	}
}

func TestACancelEndsARenderCheck(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check := checkOf(`{{ lookup "v1" "Note" "" "a" }}`+endless, time.Hour)
	err := check.run(ctx, func(_, _, _, _ string) (jsonObject, error) {
		cancel()
		return jsonObject{}, nil
	})
	assert.ErrorIs(t, err, context.Canceled)
}
