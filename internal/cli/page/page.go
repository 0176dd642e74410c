// Package page writes a cluster's status as one HTML file, which has no script and loads nothing.
//
// Start with Page. diagram.go lays out the graph of tasks, and timeline.go the attempts of the last run.
//
// The template, page.html, names Go fields and methods, which neither the compiler nor a renaming tool checks.
// The test in page_test.go executes every branch of it, so add to that test when you add a branch.
package page

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

//go:embed page.html
var source string

// Page is the data of the template.
type Page struct {
	render.Status
	Diagram  Diagram
	Timeline Timeline
	Now      time.Time
}

// New returns the page of a cluster. applied is nil before the first apply.
// The diagram and the timeline show only the servers whose states are given.
func New(status render.Status, applied *desired.Cluster, states []protocol.ServerState, now time.Time) Page {
	page := Page{Status: status, Now: now}
	if applied == nil {
		return page
	}

	shown, ledgers := selectServers(applied, states)
	page.Diagram = newDiagram(shown, ledgers)
	page.Timeline = newTimeline(shown, ledgers, now)
	return page
}

// selectServers returns a copy of the desired state in which only the given servers have tasks, and a ledger for each
// server. The other servers stay in the list, since barriers refer to servers by index.
func selectServers(applied *desired.Cluster, states []protocol.ServerState) (*desired.Cluster, []ledger.Ledger) {
	ledgerByName := map[string]ledger.Ledger{}
	for _, state := range states {
		ledgerByName[state.Name] = state.Ledger
	}

	shown := *applied
	shown.Servers = slices.Clone(applied.Servers)
	ledgers := make([]ledger.Ledger, len(shown.Servers))
	for i, server := range shown.Servers {
		if serverLedger, isSelected := ledgerByName[server.Name]; isSelected {
			ledgers[i] = serverLedger
		} else {
			shown.Servers[i].Tasks = nil
		}
	}
	return &shown, ledgers
}

// Write writes the HTML. Everything that comes from scripts and users is escaped.
func (p Page) Write(out io.Writer) error {
	functions := template.FuncMap{
		"utc":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"percent": func(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) },
		"between": func(from, to time.Time) text.Duration { return text.Duration(to.Sub(from)) },
	}
	parsed, err := template.New("page").Funcs(functions).Parse(source)
	if err != nil {
		return err
	}
	return parsed.Execute(out, p)
}
