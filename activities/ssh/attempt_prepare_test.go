package ssh

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestPartsRunInOrderWithTheirVariablesAndTemplates(t *testing.T) {
	f := newFixture(t)
	task := withSecret(f.newTask(
		files{"install.sh": `echo "$SLIPWAY_CLUSTER $SLIPWAY_SERVER $SLIPWAY_TASK $SLIPWAY_OP $SLIPWAY_ROLE" \
>"$PARAM_DIR/ran"`},
		files{"update.sh": "exit 1"},
		files{"install.sh.tmpl": `echo "{{ .Server.PublicIP }} {{ .Params.key }} $PARAM_KEY" >>"$PARAM_DIR/ran"
grep -c '"node_id":"web"' "$SLIPWAY_NODE_CONFIG" >>"$PARAM_DIR/ran"`},
	))
	attempt := f.newAttempt("1", op.Install, task)
	attempt.PublicIP = "127.0.0.9"
	attempt.Keep = true

	require.True(t, f.run(attempt).Succeeded())
	assert.Equal(t, "shop web my-db install worker\n127.0.0.9 the-secret the-secret\n1\n", f.read("ran"))

	const work = "shop/web/attempts/my-db/1/work.first/"
	assert.FileExists(t, f.path(work+"part1/install.sh"))
	for _, withSecrets := range []string{"part2/install.sh", "env", "masks"} {
		assert.NoFileExists(t, f.path(work+withSecrets))
	}
}

func TestExtraParamsReplaceTheTasksOwnAndAreMasked(t *testing.T) {
	f := newFixture(t)
	task := f.newTask(files{"install.sh": `echo "$PARAM_NODE_NAME $PARAM_JOIN_TOKEN" | tee "$PARAM_DIR/ran"; exit 1`})
	task.Params = append(task.Params, desired.Param{Name: "Node_Name", Value: "from-the-spec"})
	attempt := f.newAttempt("1", op.Install, task)
	attempt.JoinConfig = &protocol.JoinConfig{Name: "shop-web", JoinToken: protocol.JoinToken{Token: f.seal("the-token")}}

	assert.Equal(t, "shop-web ***", f.run(attempt).LogTail)
	assert.Equal(t, "shop-web the-token\n", f.read("ran"))
}

func TestAnErrorInATaskRejectsTheAttemptForGood(t *testing.T) {
	for name, test := range map[string]struct {
		template string
		param    desired.Param
		want     string
	}{
		"a template": {template: "{{ .Params.nope }}", want: `map has no entry for key "nope"`},
		"a secret":   {param: desired.Param{Secret: "env:GONE"}, want: "the secret env:GONE was not stored"},
		"an output": {
			param: desired.Param{Output: &desired.OutputRef{Task: "db", Name: "dsn"}},
			want:  `db on web has written no output "dsn"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			task := f.newTask(files{"install.sh": "", "app.conf.tmpl": test.template})
			test.param.Name = "extra"
			task.Params = append(task.Params, test.param)

			outcome := f.run(f.newAttempt("1", op.Install, task))
			assert.Equal(t, ledger.Rejected, outcome.Kind)
			assert.Contains(t, outcome.RejectReason, test.want)
			assert.False(t, outcome.HostChanged)
			assert.Equal(t, ledger.NotStarted, f.run(f.scriptAttempt("1", op.Install, "")).Kind)
		})
	}
}

func TestUploadsArriveWithOrWithoutSFTP(t *testing.T) {
	for name, useHost := range map[string]func(*fixture){
		"OpenSSH has SFTP": func(f *fixture) { f.useOpenSSH() },
		"a simulated host has not": func(f *fixture) {
			f.useSimulatedHost(simhost.Config{})
			f.target.Dir = f.path("shop/web")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			useHost(f)
			f.write("source", "the content")
			task := f.newTask(files{"install.sh": "", "update.sh": "exit 1"})
			task.Uploads = []desired.Upload{{Source: f.path("source"), Dest: f.path("opt/app"), Mode: "0640"}}

			require.True(t, f.run(f.newAttempt("1", op.Install, task)).Succeeded())
			assert.Equal(t, "the content", f.read("opt/app"))
			first, err := os.Stat(f.path("opt/app"))
			require.NoError(t, err)
			assert.EqualValues(t, 0o640, first.Mode())

			assert.True(t, f.run(f.newAttempt("2", op.Update, task)).HostChanged)
			second, err := os.Stat(f.path("opt/app"))
			require.NoError(t, err)
			assert.True(t, os.SameFile(first, second), "a file that is current is not sent again")
		})
	}
}
