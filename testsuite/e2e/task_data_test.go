package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/sopstest"
)

func TestTemplatesAndOutputs(t *testing.T) {
	w := withHost(t)
	w.serve()
	const writeDSN = `echo "postgres://$SLIPWAY_SERVER/$PARAM_NAME" >"$SLIPWAY_OUTPUTS/dsn"`
	w.task("db", writeDSN+`; printf 'a\nb\n' >"$SLIPWAY_OUTPUTS/ca.crt"`)
	w.operations("db", writeDSN, "update")
	w.write("tasks/app/install.sh.tmpl", w.script("", `cp conf/app.conf "$T/conf"
printf %s "$PARAM_CA" >"$T/ca"
printf %s {{ shquote .Params.tricky }} >"$T/tricky"`))
	w.operations("app", `cp conf/app.conf "$T/conf"`, "update")
	template := "{{ .Params.dsn }} {{ .Server.Name | upper }} {{ .Server.Labels.tier }} {{ .Params.v }} " +
		"{{ if .Params.off }}on{{ end }}{{ .Params.arch | empty }}\n" +
		"{{ range .Params.ports }}{{ . }};{{ end }}{{ range .Servers }} {{ .Name }}={{ .PrivateIP }}{{ end }}"
	w.write("tasks/app/conf/app.conf.tmpl", template)
	spec := `
servers:
  web: {@HOST@, private_address: 10.0.0.1, labels: {tier: front}, tasks: [app, facts]}
  db-1: {@HOST@, private_address: 10.0.0.2, tasks: [{name: db, params: {name: %s}}, facts]}
tasks:
  app:
    depends_on: [facts]
    params:
      dsn: {output: db.dsn}
      ca: {output: db.ca.crt}
      arch: {output: facts.arch}
      v: 1.10
      off: false
      ports: [80, 443]
      tricky: "'$(id)'"`
	w.spec(fmt.Sprintf(spec, "one"))
	assert.Equal(t, []string{"db-1/db", "web/app"}, w.startedBy(0, "apply", "--yes"))
	assert.Equal(t, "postgres://db-1/one WEB front 1.10 false\n80;443; web=10.0.0.1 db-1=10.0.0.2", w.read("trace/conf"))
	assert.Equal(t, "a\nb\n", w.read("trace/ca"))
	assert.Equal(t, "'$(id)'", w.read("trace/tricky"))
	assert.Empty(t, w.startedBy(0, "apply", "--yes"))

	w.spec(fmt.Sprintf(spec, "two"))
	assert.Equal(t, []string{"db-1/db:update", "web/app:update"}, w.startedBy(0, "apply", "--yes"),
		"a changed output is a changed parameter")
	assert.Contains(t, w.read("trace/conf"), "postgres://db-1/two")

	w.write("tasks/app/conf/app.conf.tmpl", "fine\n{{ .Params.nope }}")
	assert.Contains(t,
		w.fails("apply", "--yes").stdout.String(),
		`tasks/app/conf/app.conf.tmpl:2:11: at <.Params.nope>: map has no entry for key "nope"`,
	)
	assert.Len(t, w.started(), 4)
}

func TestTemplatesWaitForTheAddressesOfNewServers(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(3, "")
	w.task("os", `cp hosts "$T/$SLIPWAY_SERVER"`)
	w.write("tasks/os/hosts.tmpl", "{{ range .Servers }}{{ .PublicIP }} {{ end }}")
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", Skip: 2, DelayMillis: 3000})
	w.ok("apply", "--yes")
	want := ""
	for _, server := range w.status().Servers {
		want += server.PublicIP + " "
	}
	for _, name := range []string{"web-1", "web-2", "web-3"} {
		assert.Equal(t, want, w.read("trace/"+name))
	}
}

func TestOutputsThatAreMissingOrTooLarge(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("big", `head -c 65537 /dev/zero >"$SLIPWAY_OUTPUTS/one"`)
	w.task("many", `for n in 1 2 3 4 5; do head -c 65536 /dev/zero >"$SLIPWAY_OUTPUTS/$n"; done`)
	w.task("huge", `head -c 9000000 /dev/zero >"$SLIPWAY_SECRET_OUTPUTS/one"`)
	w.task("small", `echo x >file; ln -s "$PWD/file" "$SLIPWAY_OUTPUTS/token"`)
	w.task("dangling", `ln -s nowhere "$SLIPWAY_OUTPUTS/x"`)
	w.tasks("reader", "fetcher")
	w.spec(`
servers:
  a:
    @HOST@
    tasks:
      - big
      - many
      - huge
      - dangling
      - small
      - {name: reader, params: {x: {output: small.tokn}}}
      - {name: fetcher, fetch: [nothing.txt]}`)
	w.fails("apply", "--yes").prints(
		`"one" is over the limit of 64 KiB`,
		"many failed in attempt 1: its outputs are over the limit of 256 KiB",
		"huge failed in attempt 1: its outputs are over",
		`small on a has written no output "tokn"; did you mean "token"?`,
		"no readable file nothing.txt to fetch",
	)
	w.ok("status").prints("an output cannot be read")
	assert.NoFileExists(t, w.path("work/shop/a/done/big"))
	assert.NotContains(t, w.started(), "a/reader")
}

func TestUploadsAndFetch(t *testing.T) {
	w := withHost(t)
	w.serve()
	large := strings.Repeat(rand.Text(), 400_000)
	w.write("dist/app.bin", large)
	body := `cksum <"$HOME/opt/it's here.bin" >sum; printf 'binary\0\377' >"$HOME/admin.conf"`
	w.task("app", body)
	w.operations("app", body, "update")
	w.spec(`
servers:
  a: {@HOST@, tasks: [app]}
  b: {@HOST@, tasks: [{name: app, uploads: [], save_path: "out/{server}", depends_on: [{task: app, server: a}]}]}
tasks:
  app:
    uploads: [{source: dist/app.bin, dest: "~/opt/it's here.bin", mode: 0750}]
    fetch: [sum, ~/admin.conf]`)
	w.ok("apply", "--yes").prints("Saved fetched/a/app/admin.conf")
	dest := w.host.Home + "/opt/it's here.bin"
	arrived, err := os.ReadFile(dest)
	require.NoError(t, err)
	assert.True(t, string(arrived) == large)
	info, err := os.Stat(dest)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o750), info.Mode().Perm())
	assert.Equal(t, "binary\x00\xff", w.read("fetched/a/app/admin.conf"))
	assert.Contains(t, w.read("out/b/sum"), " 10400000\n")

	require.NoError(t, os.RemoveAll(w.path("out")))
	assert.Empty(t, w.startedBy(0, "apply", "--yes"))
	assert.FileExists(t, w.path("out/b/sum"), "a missing file is saved again")

	w.write("dist/app.bin", "new")
	assert.Equal(t, []string{"a/app:update"}, w.startedBy(0, "apply", "--yes"))
	assert.Contains(t, w.read("fetched/a/app/sum"), " 3\n")
	require.NoError(t, os.Remove(w.path("dist/app.bin")))
	w.fails("apply", "--yes").prints("dist/app.bin, which is not a file on the worker")
}

// writeSops encrypts YAML as the sops command does, and returns the variable that holds the key.
func (w *workstation) writeSops(name, plain string) string {
	w.t.Helper()
	encrypted, key := sopstest.EncryptWithNewKey(w.t, "yaml", plain)
	w.write(name, string(encrypted))
	return "SOPS_AGE_KEY=" + key
}

// filesUnder returns the content of every file below a folder.
func filesUnder(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}

func commandLines(t *testing.T) string {
	t.Helper()
	paths, err := filepath.Glob("/proc/[0-9]*/cmdline")
	require.NoError(t, err)
	var all strings.Builder
	for _, path := range paths {
		line, _ := os.ReadFile(path)
		all.Write(line)
	}
	return all.String()
}

func TestSecretsAppearNowhere(t *testing.T) {
	fromEnv := rand.Text()
	fromFile := rand.Text()
	fromSops := rand.Text()
	made := rand.Text()
	fetched := rand.Text()
	w := withHost(t)
	address := w.serveEmbedded().Address
	w.write("secret.pem", "-----\n"+fromFile+"\n-----\n")
	w = w.with("WORD=it's "+fromEnv, w.writeSops("vault.yaml", "db:\n  password: "+fromSops))
	w.write("trace/made", made)
	w.write("trace/to-fetch", fetched)
	w.task("maker", `cp "$T/made" "$SLIPWAY_SECRET_OUTPUTS/token"
echo "dsn=$PARAM_SOPS" >"$SLIPWAY_OUTPUTS/careless"
cat "$T/made"; echo "dsn=$PARAM_SOPS" >"$SLIPWAY_OUTPUTS/careless"; cat "$T/made"; echo
printf '%s|%s|%s' "$PARAM_ENV" "$PARAM_FILE" "$PARAM_SOPS" >"$T/got"
echo "env is $PARAM_ENV"; echo "$PARAM_FILE"; printf %s "$PARAM_SOPS" | base64; cat conf; echo "all printed"; hold go`)
	w.operations("maker", "", "update")
	w.write("tasks/maker/conf.tmpl", "password={{ .Params.sops }}\n")
	w.task("user", `[ "$PARAM_TOKEN" = "$(cat "$T/made")" ] && [ -n "$PARAM_DSN" ] && echo "token $PARAM_TOKEN $PARAM_DSN"
[ -e "$T/fixed" ]`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [maker]}
  b: {@HOST@, tasks: [user]}
tasks:
  maker:
    fetch: [` + w.path("trace/to-fetch") + `]
    params: {env: {env: WORD}, file: {file: secret.pem}, sops: {sops: vault.yaml, key: db.password}}
  user:
    params: {token: {output: maker.token}, dsn: {output: maker.careless}}`)

	w.with("WORD=").start("apply", "--yes").exits(2).prints("cluster.yaml:", "WORD is empty or not set")
	apply := w.start("apply", "--yes", "--debug", "--keep")
	w.awaitStart("a/maker")
	follow := w.start("logs", "--follow").prints("a maker | all printed")
	processes := commandLines(t)
	w.release("go")
	apply.exits(1).prints("| token *** ***")
	follow.exits(0).prints("env is ***", "password=***")
	assert.Equal(t, "it's "+fromEnv+"|-----\n"+fromFile+"\n-----\n|"+fromSops, w.read("trace/got"))
	assert.Equal(t, fetched, w.read("fetched/a/maker/to-fetch"))

	places := map[string]string{
		"process list":        processes,
		"apply":               apply.output(),
		"followed logs":       follow.output(),
		"logs":                w.ok("logs").output(),
		"status":              w.ok("status", "--json").output(),
		"ledger":              w.ok("state", "show", "--json").output(),
		"check":               w.ok("apply", "--check", "--upload").output(),
		"the hosts' folders":  filesUnder(t, w.path("work")),
		"histories":           w.everythingStored(address),
		"the state directory": filesUnder(t, w.path("state")),
	}
	for place, content := range places {
		assert.NotEmpty(t, content, place)
		for _, secret := range []string{fromEnv, fromFile, fromSops, made, fetched} {
			for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret))[:24]} {
				assert.False(t, strings.Contains(content, form), "a secret is in: %s", place)
			}
		}
	}

	// Another task on the host can print what this one has left there.
	w.operations("nosy", `cat "$T/made" "$T/got"; exit 1`, "restart")
	w.write("nosy.yaml", "servers: {a: {tasks: [maker, {name: nosy, operation: restart}]}}")
	nosy := w.with("SOPS_AGE_KEY=").fails("task", "restart", "nosy", "-f", "cluster.yaml", "-f", "nosy.yaml").
		prints("| ******|")
	assert.NotContains(t, nosy.output(), fromSops)

	w.release("fixed")
	assert.Equal(t, []string{"b/user"}, w.startedBy(0, "apply", "--yes"))
	assert.Equal(t, []string{"a/maker:update"}, w.with("WORD=rotated").startedBy(0, "apply", "--yes"),
		"a changed secret is a change")
}
