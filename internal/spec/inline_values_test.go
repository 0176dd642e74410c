package spec

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releaseWith ends where the next key of the release is written.
const releaseWith = `kubernetes:
  kubeconfig: {env: KUBE}
  helm:
    a:
      chart: oci://r.test/a
      version: 1.0.0
      `

func TestInlineValuesMeanWhatTheyDoInAValuesFile(t *testing.T) {
	for _, values := range []string{
		`{a: [no, No, NO, off, on, yes, y, N, True, FALSE, tRue, "no", 'on', !!str off]}`,
		`{a: [0440, 0o17, 089, 0x1F, 0b11, 1_000, +1, -0, .5, 1.]}`,
		`{a: [1e3, 1e999, 1.10, 1.2.3, "0440", 12345678901234567890123]}`,
		`{a: [~, null, "null", 2001-01-01, "12:30", a-b, --flag, ---, ..., _]}`,
		`{a: [a b, /bin/sh, !!int "3", !!float 1, !!bool yes]}`,
		`{on: 1, "off": 2, 0440: 3, "0x10": 4, 1.50: 5, 80: 6, name: {no: {deep: no}}}`,
		`{base: &base {public: no}, copy: *base, more: {<<: *base, debug: off}}`,
	} {
		t.Run(values, func(t *testing.T) {
			s, err := load(
				t,
				releaseWith+"values_files: [v.yaml]\n      values: "+values,
				map[string]string{"v.yaml": values},
			)
			require.NoError(t, err)
			layers := s.Kubernetes.Deployment.Releases[0].Values
			assert.JSONEq(t, string(layers[0]), string(layers[1]))

			asYAML, err := s.Merged.YAML()
			require.NoError(t, err)
			for _, exported := range [][]byte{asYAML, s.Merged.JSON()} {
				require.NoError(t, os.WriteFile("exported", exported, 0o600))
				again, err := Load(Options{}, "exported")
				require.NoError(t, err)
				assert.Equal(t, layers, again.Kubernetes.Deployment.Releases[0].Values, "%s", exported)
			}
		})
	}
}

// A release's hash is made of these bytes, so any other spelling would upgrade releases that have not changed.
func TestInlineValuesKeepTheirOrderAndSpelling(t *testing.T) {
	s, err := load(
		t,
		releaseWith+`values: {z: 1.0, a: [1e3, 1.10, true, ~, "no", <b>, 12345678901234567890], 80: x}`,
		nil,
	)
	require.NoError(t, err)
	assert.Equal(t, `{"z":1.0,"a":[1e3,1.10,true,null,"no","<b>",12345678901234567890],"80":"x"}`,
		string(s.Kubernetes.Deployment.Releases[0].Values[0]))
}

func TestInlineValuesThatHelmCannotReadAreRefused(t *testing.T) {
	assertProblems(t, releaseWith+"values: %s", nil, []problemCase{
		{"{a: .inf}", "c.yaml:8:19: Helm cannot take .inf as a value"},
		{"{null: 1}", "Helm cannot take null as a key"},
		{"{on: 1, yes: 2}", "Helm reads the keys on and yes both as true"},
	})
}
