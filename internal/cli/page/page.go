// Package page writes a cluster's status as one HTML file, which has no script and loads nothing.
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

// Page is what the file shows.
type Page struct {
	render.Status
	Diagram  Diagram
	Timeline Timeline
	Now      time.Time
}

// New takes the applied plan, which may be nil. Servers that the status lacks are left out.
func New(status render.Status, applied *desired.Cluster, states []protocol.ServerState, now time.Time) Page {
	page := Page{Status: status, Now: now}
	if applied == nil {
		return page
	}
	byName := map[string]ledger.Ledger{}
	for _, state := range states {
		byName[state.Name] = state.Ledger
	}
	shown, ledgers := *applied, make([]ledger.Ledger, len(applied.Servers))
	shown.Servers = slices.Clone(shown.Servers)
	for i, server := range shown.Servers {
		var selected bool
		ledgers[i], selected = byName[server.Name]
		if !selected {
			shown.Servers[i].Tasks = nil
		}
	}
	page.Diagram, page.Timeline = NewDiagram(&shown, ledgers), NewTimeline(&shown, ledgers, now)
	return page
}

// Write escapes all that scripts and users have written.
func (p Page) Write(out io.Writer) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"utc":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"percent": func(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) },
		"between": func(from, to time.Time) text.Duration { return text.Duration(to.Sub(from)) },
	}).Parse(source)
	if err != nil {
		return err
	}
	return parsed.Execute(out, p)
}
