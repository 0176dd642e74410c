package spec

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := load(t, `ssh: {prot: 22}
servers:
  Web: {address: 10.0.0.256, tasks: [oss]}
  b: {address: b, tasks: [os, app]}
  b: {}
tasks:
  os: {depends_on: [app], timeout: 10}
  app: {depends_on: [os, dbb], on_error: stpo}
`, nil)
	assert.EqualError(t, err, `c.yaml:2:7: unknown key "prot" in ssh; did you mean "port"?
c.yaml:4:3: server "Web" is not a valid name; use up to 63 lower-case letters and digits, with hyphens or dots between
c.yaml:4:18: address: "10.0.0.256" is neither an IP address nor a host name; write one like 192.0.2.10 or db.example.com
c.yaml:4:38: unknown task "oss": there is no folder tasks/oss; did you mean "os"?
c.yaml:6:3: duplicate key "b", first written on line 5; keep one of them
c.yaml:8:21: dependency cycle: os -> app -> os; remove one of these dependencies
c.yaml:8:36: timeout: 10 has no unit; write 10s for seconds or 10m for minutes
c.yaml:9:26: unknown dependency "dbb"; did you mean "db"?
c.yaml:9:42: on_error: "stpo" is not one of the choices; did you mean "stop"?`)
}

func TestIdentifyWorksOnABrokenSpec(t *testing.T) {
	project(
		t,
		map[string]string{"a.yaml": "name: shop\nenvironment: prod\nservers: 5", "b.yaml": "temporal: {adress: 'h:1'}"},
	)
	identity, err := Identify("a.yaml")
	require.NoError(t, err)
	assert.Equal(t, Identity{Cluster: "shop", Environment: "prod"}, identity)
	_, err = Identify("a.yaml", "b.yaml")
	assert.ErrorContains(t, err, `did you mean "address"?`, "a mistyped pin must not lead to other state")
}

// FuzzLoad checks that any input gives either problems or a desired state, and that the latter survives export.
func FuzzLoad(f *testing.F) {
	demo, err := os.ReadFile("../../examples/demo/cluster.yaml")
	require.NoError(f, err)
	f.Add(demo)
	f.Add([]byte(`{"name": "a", "servers": {"a": {"address": "h",
		"tasks": [{"name": "os", "params": {"a": [1.10, {"b": null}]}}]}}}`))
	f.Add([]byte("\ufeffname: a\r\nx-a: &a {address: h, tasks: [os, db]}\r\nservers: {a: {<<: *a}, b: *a}\r\n" +
		"tasks: {db: {params: {o: {output: os.x, server: a}, t: |\r\n}}}"))
	f.Add([]byte("name: a\npools: {p: {count: 2, exclude: [p-1], type: t, image: i, tasks: [os, app]}}\n" +
		"tasks: {app: {operation: delete, depends_on: [{task: os, pool: p, require: any}], fetch: [x]}}"))
	path := filepath.Join(f.TempDir(), "c.yaml")
	writeProject(f, filepath.Dir(path), map[string]string{"tasks/database/install.sh": "", "tasks/proxy/install.sh": ""})
	f.Fuzz(func(t *testing.T, source []byte) {
		// These would have the loader read the rest of the machine.
		decoded, _ := text.Decode(source)
		if bytes.Contains(decoded, []byte("task_paths")) {
			t.Skip()
		}
		require.NoError(t, os.WriteFile(path, source, 0o600))
		first, err := Load(Options{}, path)
		if err != nil {
			require.IsType(t, &document.Problems{}, err)
			return
		}
		exported, err := first.Merged.YAML()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, exported, 0o600))
		second, err := Load(Options{}, path)
		require.NoError(t, err, "%s", exported)
		require.Equal(t, first.Desired, second.Desired, "%s", exported)
	})
}

func TestAnOverlayReplacesAReferenceOfAnotherKind(t *testing.T) {
	for _, c := range []struct{ name, base, overlay, want string }{
		{"another source", "{env: A}", "{file: a}", `{"file": "a"}`},
		{"data becomes a reference", "{host: x}", "{env: B}", `{"env": "B"}`},
		{"a reference becomes data", "{env: C}", "{host: y}", `{"host": "y"}`},
		{"only the key changes", "{sops: f, key: k}", "{key: other}", `{"sops": "f", "key": "other"}`},
		{
			"only the options change", "{key: k, format: ini, sops: f}", "{key: other, format: yaml}",
			`{"sops": "f", "key": "other", "format": "yaml"}`,
		},
		{"data is merged", "{x: 1}", "{y: 2}", `{"x": 1, "y": 2}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			project(t, map[string]string{
				"base.yaml":    "name: shop\ntasks: {os: {params: {p: " + c.base + "}}}",
				"overlay.yaml": "tasks: {os: {params: {p: " + c.overlay + "}}}",
			})
			s, err := Load(Options{}, "base.yaml", "overlay.yaml")
			require.NoError(t, err)
			assert.JSONEq(t, c.want, string(s.Merged.Get("tasks", "os", "params", "p").JSON()))
		})
	}
}

func TestTheMergedSpecHasPathsRelativeToTheFirstFile(t *testing.T) {
	project(t, map[string]string{
		"base.yaml":         "name: shop",
		"prod/overlay.yaml": "classes: {unused: {ssh: {key: id}}}\ntasks: {os: {params: {p: {file: ../pw}}}}",
	})
	s, err := Load(Options{}, "base.yaml", "prod/overlay.yaml")
	require.NoError(t, err)
	assert.Equal(t, "prod/id", s.Merged.Get("classes", "unused", "ssh", "key").Text)
	assert.Equal(t, "pw", s.Merged.Get("tasks", "os", "params", "p", "file").Text)
}

func TestJSONIsReadHoweverAProgramWroteIt(t *testing.T) {
	longKey := strings.Repeat("k", 5000)
	const start = `{"name":"shop","servers":{"a":{"address":"192.0.2.1","metadata":`
	for _, c := range []struct{ name, metadata, key, want string }{
		{"no spaces", `{"k":"v","n":1}`, "n", "1"},
		{"tabs", "{\n\t\"k\":\t\"v\"\n\t}", "k", "v"},
		{"an escaped slash", `{"k":"a\/b"}`, "k", "a/b"},
		{"a surrogate pair", `{"k":"\ud83d\udea2"}`, "k", "🚢"},
		{"a line separator", "{\"k\":\"a\u2028 b\"}", "k", "a\u2028 b"},
		{"a long key", `{"` + longKey + `":"v"}`, longKey, "v"},
		{"a colon on the next line", "{\"k\"\n:\"v\"}", "k", "v"},
		{"the merge key", `{"<<":"v"}`, "<<", "v"},
	} {
		t.Run(c.name, func(t *testing.T) {
			project(t, map[string]string{"c.json": "\t" + start + c.metadata + "}}}\n\t\n"})
			s, err := Load(Options{}, "c.json")
			require.NoError(t, err)
			assert.Equal(t, c.want, s.Desired.Servers[0].FleetNode.Metadata[c.key])
		})
	}
}

// A cluster stores the digest of the spec that it was applied from. If this test fails, every cluster would look
// changed after an upgrade of Slipway.
func TestASpecThatUsesEverySectionKeepsItsDigest(t *testing.T) {
	s, err := Load(Options{}, "testdata/everything/cluster.yaml")
	require.NoError(t, err)
	assert.Equal(t, digest.Digest("8f00af265e53a53f9f4ddacf14bed5e2bb91e675"), s.Desired.SpecDigest)
}
