package spec

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

func TestTaskListsAndSettingsAreLayered(t *testing.T) {
	defaults := map[string]string{"tasks/app/task.yaml": "max_retries: 9\nlock: apt\nparams: {v: defaults, w: defaults}"}
	cluster := mustLoad(t, inheritingServers, defaults)
	assert.Equal(t, cluster.Servers[0].Tasks, cluster.Servers[2].Tasks, "the members of a pool share their tasks")

	steps := cluster.Steps(1)
	require.Len(t, steps, 3)
	assert.Equal(t, []string{"os", "app", "db"}, []string{steps[0].Task, steps[1].Task, steps[2].Task})
	assert.Equal(t, dag.Limit{Percent: 10, MaxFailures: 2}, steps[0].Rollout)

	app := cluster.Tasks[steps[1].Index]
	assert.Equal(t, dag.Policy{
		OnError:    dag.Stop,
		Retries:    5,
		RetryDelay: text.Duration(2 * time.Second),
		Timeout:    text.Duration(90 * time.Minute),
		Lock:       "apt",
		Rollout:    dag.Limit{Count: 3, MaxFailures: 2},
	}, app.Policy)
	assert.Equal(t, []desired.Param{
		{Name: "v", Value: "defaults"},
		{Name: "w", Value: "spec"},
		{Name: "x", Value: "class"},
		{Name: "y", Value: "pool"},
	}, app.Params)
}

func TestWhichServerAnOutputComesFrom(t *testing.T) {
	const format = "servers: {a: {address: a, tasks: [os, db]}, b: {address: b, tasks: [os, app]}}\ntasks: {app: {%s}}"
	for _, c := range []struct{ name, settings, want string }{
		{"the only one that runs the task", "params: {p: {output: db.x}}", "a"},
		{"the one that is named", "params: {p: {output: os.x, server: a}}", "a"},
		{"the reader's own", "params: {p: {output: os.x}}, depends_on: [os]", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := mustLoad(t, fmt.Sprintf(format, c.settings), nil)
			app := cluster.TaskAt(desired.TaskInstance{Server: 1, Position: 1})
			assert.Equal(t, c.want, app.Params[0].Output.Server)
			assert.Equal(t, 1, len(app.After)+len(app.Awaits), "the reader waits for the producer")
		})
	}
}

func TestATaskDoesNotWaitForItself(t *testing.T) {
	cluster := mustLoad(t, `
servers: {a: {address: a, tasks: [db]}, b: {address: b, tasks: [db]}}
tasks: {db: {depends_on: [{task: db, server: a}]}}`, nil)
	assert.Empty(t, cluster.Steps(0)[0].Awaits)
	assert.Equal(t, cluster.Steps(0)[0].ReportsTo, cluster.Steps(1)[0].Awaits)
}

// Ledgers hold these digests. If this test fails, every user's tasks would look changed.
func TestTheContentDigestCoversOnlyWhatReachesTheHost(t *testing.T) {
	content := func(settings string, files map[string]string) digest.Digest {
		return mustLoad(t, "servers: {a: {address: a, tasks: [os]}}\ntasks: {os: {"+settings+"}}", files).Tasks[0].Content
	}
	const settings = "params: {a: 1, s: {env: X}}, fetch: [f], uploads: [{source: here, dest: /d}]"
	base := content(settings, nil)
	assert.Equal(t, digest.Digest("9f942745601f56d00e23cb5685fc37af83ca5507"), base)
	assert.Equal(
		t,
		base,
		content(
			"retries: 3, params: {s: {file: y}, A: '1'}, fetch: [f], uploads: [{source: there, dest: /d}]",
			map[string]string{
				"tasks/os/task.yaml": "timeout: 1m", "tasks/os/.install.sh.swp": "x", "tasks/os/install.sh": "\ufeffos",
			},
		),
	)
	assert.NotEqual(t, base, content(strings.Replace(settings, "a: 1", "a: 1.0", 1), nil))
	assert.NotEqual(t, base, content(settings, map[string]string{"tasks/os/lib/x": ""}))
}

func TestLimitsOnTasks(t *testing.T) {
	noise := make([]byte, tasksource.MaxCompressed+1)
	_, _ = rand.Read(noise)
	_, err := load(t, "servers: {a: {address: a, tasks: [os]}}", map[string]string{"tasks/os/big": string(noise)})
	assert.ErrorContains(t, err, "over the limit of 1 MiB")
	mustLoad(t, "servers: {a: {address: a, tasks: [os]}}", map[string]string{"tasks/os/big": strings.Repeat("x", 8<<20)})

	list := func(count int) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf("{name: t%d, uses: os}", i)
		}
		return "pools: {w: {count: 5000, type: cx23, image: debian-12, tasks: [" + strings.Join(items, ", ") + "]}}"
	}
	_, err = load(t, list(schema.MaxTasksPerServer+1), nil)
	assert.ErrorContains(t, err, "over the limit of 200 a server")
	assert.Len(t, mustLoad(t, list(2), nil).Tasks, 2)
}

func TestInvalidTasksAreRefusedWithOneProblem(t *testing.T) {
	const two = "servers: {a: {address: a, tasks: [os, db]}, b: {address: b, tasks: [os, app]}}\n"
	files := map[string]string{
		"tasks/one/twin/install.sh":      "",
		"tasks/two/twin/install.sh":      "",
		"tasks/a-b/install.sh":           "",
		"tasks/a_b/install.sh":           "",
		"tasks/empty/README":             "",
		"tasks/profiled/blue/install.sh": "",
		"tasks/opless/restart.sh":        "",
		"tasks/broken/install.sh":        "",
		"tasks/broken/x.tmpl":            "\n{{ env \"HOME\" }}",
		"tasks/odd/install.sh":           "",
		"tasks/odd/task.yaml":            "retires: 1",
		"hosts/b/os/install.sh":          "",
	}
	assertSingleProblems(t, files, []problemCase{
		{"tasks: {nope: {}}", `unknown task "nope"`},
		{"tasks: {os: {depends_on: [db]}, db: {depends_on: [os]}}", "dependency cycle: os -> db -> os"},
		{"tasks: {os: {params: {a-b: 1}}}", "cannot become a shell variable"},
		{"tasks: {os: {params: {a: 1, A: 2}}}", "would both be PARAM_A"},
		{`tasks: {os: {params: {a: "\0"}}}`, "NUL"},
		{"tasks: {os: {params: {a: " + strings.Repeat("x", 65537) + "}}}", "limit of 64 KiB"},
		{"tasks: {os: {params: {a: {env: X, file: y}}}}", "must be one of {env: NAME}"},
		{
			"tasks: {os: {params: {a: {tags: {env: prod}, db: [{password: {env: PW}}]}}}}",
			"a reference must be a whole parameter",
		},
		{"tasks: {os: {retries: 1, max_retries: 2}}", "another name for retries"},
		{"tasks: {os: {uploads: [{source: a, dest: /opt/}]}}", "write /opt/a"},
		{"tasks: {os: {fetch: [a/x, b/x]}}", "would be saved as x"},
		{"tasks: {x-y: {uses: os}, x_y: {uses: os}}", "are the same task"},
		{"tasks: {twin: {}}", "could be tasks/one/twin or tasks/two/twin"},
		{"tasks: {a-b: {}}", "could be tasks/a-b or tasks/a_b"},
		{"tasks: {empty: {}}", "tasks/empty has no install.sh"},
		{"tasks: {profiled: {profile: bleu}}", `has no profile "bleu"; did you mean "blue"?`},
		{"tasks: {odd: {}}", `tasks/odd/task.yaml:1:1: unknown key "retires" in task.yaml; did you mean "retries"?`},
		{"servers: {a: {address: a, tasks: [opless]}}", "tasks/opless has no install.sh"},
		{"servers: {a: {address: a, tasks: [broken]}}", `tasks/broken/x.tmpl:2:1: function "env" not defined`},
		{two + "tasks: {os: {mode: server}}", "there is no folder hosts/a/os"},
		{two + "tasks: {os: {mode: local, reboot: true}}", "takes neither reboot nor uploads"},
		{two + "tasks: {os: {fetch: [x], save_path: out}}", "put {server} or {task} in save_path"},
		{two + "tasks: {app: {depends_on: [db]}}", "app depends on db, which server b does not run"},
		{two + "tasks: {app: {depends_on: [{task: db, server: c}]}}", `unknown server "c"`},
		{two + "tasks: {app: {depends_on: [{task: db, server: b}]}}", "server b does not run db"},
		{two + "tasks: {app: {depends_on: [{task: db, role: wroker}]}}", `did you mean "worker"?`},
		{two + "tasks: {app: {depends_on: [{task: db, server: a, pool: p}]}}", "one of server, pool and role"},
		{two + "tasks: {app: {depends_on: [{task: os, role: worker, require: 3}]}}", "on only 2 servers"},
		{two + "tasks: {app: {params: {x: {output: os.x}}}}", "2 servers run os; say whose"},
		{two + "tasks: {app: {params: {x: {output: dbb.x}}}}", `did you mean "db"?`},
		{two + "tasks: {app: {params: {x: {output: db}}}}", "write TASK.NAME"},
		{two + "tasks: {app: {params: {x: {output: app.x}}}}", "cannot read its own output"},
		{two + "tasks: {app: {depends_on: [os]}, os: {operation: delete}}", "whose operation is delete"},
		{
			two + "tasks: {app: {params: {x: {output: db.x}}}, db: {depends_on: [{task: app, server: b}]}}",
			"dependency cycle: db on a -> app on b -> db on a",
		},
	})
}

func TestAMisspelledReferenceIsRefused(t *testing.T) {
	const format = "tasks: {os: {params: {p: %s}}}"
	var cases []problemCase
	for param, want := range map[string]string{
		"{evn: DB_PASSWORD}":           `"evn"; did you mean "env"? If this is only data, wrap the parameter in {value:`,
		"{Env: DB_PASSWORD}":           `"Env"; did you mean "env"?`,
		"{flie: secret.txt}":           `"flie"; did you mean "file"?`,
		"{key: k, sopps: f}":           `"sopps"; did you mean "sops"?`,
		"{ouptut: db.dsn}":             `"ouptut"; did you mean "output"?`,
		"{ouput: db.dsn, server: a}":   `"ouput"; did you mean "output"?`,
		"{db: [{password: {evn: X}}]}": "a part of params.p looks like a reference",
	} {
		cases = append(cases, problemCase{fmt.Sprintf(format, param), want})
	}
	assertSingleProblems(t, nil, cases)
}

func TestASopsReferenceWithSortedKeysKeepsItsFormat(t *testing.T) {
	const params = "{a: {format: ini, key: k, sops: f}, b: {sops: f, key: k}}"
	s, err := load(t, "servers: {a: {address: a, tasks: [os]}}\ntasks: {os: {params: "+params+"}}", nil)
	require.NoError(t, err)
	assert.Equal(t, "ini", s.Secrets["sops:f#k as ini"].Format)
	assert.Contains(t, s.Secrets, "sops:f#k")
}

func TestAMapThatOnlyResemblesAReferenceIsData(t *testing.T) {
	for _, param := range []string{
		"{end: 5}", "{en: HELLO}", "{files: [a]}", "{ops: x}", "{outputs: db.dsn}", "{ENV: production}",
		"{File: [a]}", "{File: a, Mode: b}", "{value: {evn: X}}", "{tags: {env: prod}}",
	} {
		_, err := load(t, "servers: {a: {address: a, tasks: [os]}}\ntasks: {os: {params: {p: "+param+"}}}", nil)
		assert.NoError(t, err, param)
	}
}

func TestTheListSuggestedForACommandLineCanBePasted(t *testing.T) {
	const format = "servers: {a: {address: a, tasks: [os]}}\ntasks: {os: {health_check: %s}}"
	for _, c := range []struct {
		line, list string
		want       []string
	}{
		{"sh check.sh", "[sh, check.sh]", []string{"sh", "check.sh"}},
		{"curl -f http://a/b,c", `[curl, -f, "http://a/b,c"]`, []string{"curl", "-f", "http://a/b,c"}},
		{"echo null -", `[echo, "null", "-"]`, []string{"echo", "null", "-"}},
		{`ps | grep "a b"`, `[sh, -c, "ps | grep \"a b\""]`, []string{"sh", "-c", `ps | grep "a b"`}},
		{"A=1 check", `[sh, -c, "A=1 check"]`, []string{"sh", "-c", "A=1 check"}},
	} {
		_, err := load(t, fmt.Sprintf(format, "'"+c.line+"'"), nil)
		require.ErrorContains(t, err, "; write "+c.list)

		cluster := mustLoad(t, fmt.Sprintf(format, c.list), nil)
		assert.Equal(t, c.want, cluster.Tasks[0].Guard.HealthCheck)
	}
}
