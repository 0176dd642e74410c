package graph

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// webGraph selects only web, whose task app waits for two tasks of its own and for pg on the given servers.
func webGraph(ledgers []ledger.Ledger, pgServers ...int) Graph {
	want := &desired.Cluster{
		Name: "shop",
		Tasks: []desired.Task{
			{Name: "pg"},
			{Name: "os"},
			{Name: "tls"},
			{Name: "app", After: []string{"os", "tls"}, Awaits: []int{0}},
		},
		Barriers: []desired.Barrier{{Task: "pg", Label: "pg on pool db", Servers: pgServers, Required: 1}},
		Servers: []desired.Server{
			{Host: desired.Host{Name: "db-1"}, Tasks: []int{0}},
			{Host: desired.Host{Name: "db-2"}, Tasks: []int{0}},
			{Host: desired.Host{Name: "web"}, Tasks: []int{1, 2, 3}},
		},
	}
	var selected dag.Set
	selected.Add(2)
	return New(want, selected, ledgers)
}

func TestFormats(t *testing.T) {
	web := ledger.Ledger{Entries: []ledger.Entry{
		{Task: "os", State: ledger.Completed},
		{Task: "tls", State: ledger.Failed},
	}}
	tests := map[string]struct {
		write func(io.Writer)
		want  string
	}{
		"a tree puts a task under its last local dependency": {
			write: webGraph([]ledger.Ledger{{}, {}, web}, 0, 1).Write,
			want: `
web
├── ✓ os [completed]
└── ✗ tls [failed]
    └── ○ app [pending] ← os, pg on pool db
`,
		},
		"a wait for one server is an edge from that task": {
			write: webGraph(nil, 1).Write,
			want: `
web
├── ○ os [pending]
└── ○ tls [pending]
    └── ○ app [pending] ← os, pg on db-2
`,
		},
		"Mermaid numbers the nodes": {
			write: webGraph(nil, 0, 1).WriteMermaid,
			want: `
flowchart LR
  subgraph s0["web"]
    n0["os"]
    n1["tls"]
    n2["app"]
  end
  n3{{"pg on pool db"}}
  subgraph s2["db-1"]
    n4["pg"]
  end
  subgraph s3["db-2"]
    n5["pg"]
  end
  n0 --> n2
  n1 --> n2
  n4 --> n3
  n5 --> n3
  n3 --> n2
`,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			test.write(&out)
			assert.Equal(t, test.want, "\n"+out.String())
		})
	}
}

func TestDOTFramesServersAndDrawsBarriersAsHexagons(t *testing.T) {
	var out strings.Builder

	webGraph(nil, 0, 1).WriteDOT(&out)

	assert.Contains(
		t,
		out.String(),
		"  subgraph \"cluster_db-1\" {\n    label=\"db-1\";\n    \"db-1/pg\" [label=\"pg\"];",
	)
	assert.Contains(t, out.String(), `"wait:0" [label="pg on pool db", shape=hexagon];`)
	assert.Contains(t, out.String(), `"wait:0" -> "web/app";`)
}

func TestEmptyGraphHasListsInJSON(t *testing.T) {
	encoded, err := json.Marshal(New(&desired.Cluster{Name: "shop"}, nil, nil))

	require.NoError(t, err)
	assert.JSONEq(t, `{"cluster": "shop", "nodes": [], "edges": []}`, string(encoded))
}
