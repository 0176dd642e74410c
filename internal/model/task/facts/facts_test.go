package facts

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func TestWhatATemplateReads(t *testing.T) {
	const server = ".Server.FailureDomain .Server.Labels .Server.Name .Server.Pool " +
		".Server.PrivateIP .Server.PublicIP .Server.Role"
	for source, want := range map[string]string{
		`plain .Server.Name {{ .Cluster }} {{/* .Server.Role */}}`:         "",
		`{{ .Server.PrivateIP }} {{ .Server.Labels.tier | upper }}`:        ".Server.Labels.tier .Server.PrivateIP",
		`{{ index .Server.Labels "a.b/c" }} {{ (.Server).Role }}`:          ".Server.Labels.a.b/c .Server.Role",
		`{{ index .Server.Labels .Params.key }}`:                           ".Params .Server.Labels",
		`{{ index .Server.Labels "two words" }}`:                           ".Server.Labels",
		`{{ with .Server }}{{ .Pool }}{{ else }}{{ .Task }}{{ end }}`:      ".Server.Pool .Task",
		`{{ $s := .Server }}{{ if true }}{{ $s.Role }}{{ end }}`:           ".Server.Role",
		`{{ $s := "" }}{{ if true }}{{ $s = .Server }}{{ end }}`:           server,
		`{{ range .Servers }}{{ .PublicIP }}{{ $.Server.Name }}{{ end }}`:  ".Server.Name .Servers",
		`{{ range $k, $v := .Server.Labels }}{{ $v }}{{ end }}`:            ".Server.Labels",
		`{{ .Server | toJson }}`:                                           server,
		`{{ toJson . }}`:                                                   ".Params .Profile " + server + " .Task",
		`{{ define "x" }}{{ .Role }}{{ end }}{{ template "x" .Server }}`:   ".Server.Role",
		`{{ define "x" }}{{ template "x" .a }}{{ end }}{{ template "x" }}`: "",
		`{{ broken`: "",
	} {
		reads := Reads([]taskdir.File{{Name: "conf.tmpl", Content: []byte(source)}})
		assert.Equal(t, want, strings.Join(reads, " "), source)
	}
}

func TestAProbeReadsFactsOnlyIfTheInstallNamesIt(t *testing.T) {
	install := taskdir.File{
		Name:    "install.sh",
		Content: []byte(`echo "$SLIPWAY_SERVER $SLIPWAY_ROLE" {{ .Server.Pool }}`),
	}
	probe := taskdir.File{Name: "probe.sh", Content: []byte(`curl "$SLIPWAY_PUBLIC_IP"`)}
	assert.Equal(t, []string{".Server.Role"}, Reads([]taskdir.File{install, probe}))

	install.Content = []byte("sh probe.sh")
	assert.Equal(t, []string{".Server.PublicIP"}, Reads([]taskdir.File{install, probe}))
}

func TestOnlyFactsThatAreReadChange(t *testing.T) {
	reads := []string{".Server.Labels.tier", ".Server.PrivateIP"}
	now := Values{PrivateIP: "10.0.0.1", Host: desired.Host{Labels: map[string]string{"tier": "a"}}}
	before := now.Snapshot(reads)

	now.PublicIP = "192.0.2.1"
	now.Host.Labels["team"] = "x"
	assert.Empty(t, before.Changed(now.Snapshot(reads)))
	assert.Empty(
		t,
		before.Changed(now.Snapshot([]string{".Server.PublicIP"})),
		"a recipe that reads more facts after an upgrade",
	)
	assert.Empty(t, Snapshot("").Changed(now.Snapshot(reads)), "a ledger that has no facts")

	now.PrivateIP = "10.0.0.2"
	now.Host.Labels = nil
	assert.Equal(t, reads, before.Changed(now.Snapshot(reads)))
}

// Ledgers hold snapshots, so another hash would make tasks look changed.
func TestSnapshotsAreStable(t *testing.T) {
	values := Values{PrivateIP: "10.0.0.1", Host: desired.Host{Labels: map[string]string{"tier": "a"}}}
	want := ".Server.PrivateIP=274f088a498c .Server.Labels.tier=2bbb0bfe6bdf .Server.Labels=a0c04c12e20a"
	reads := []string{".Server.PrivateIP", ".Server.Labels.tier", ".Server.Labels"}
	assert.Equal(t, Snapshot(want), values.Snapshot(reads))
}

func TestATaskThatReadsManyLabelsCountsAsReadingAll(t *testing.T) {
	var source string
	for i := range maxSingleLabels + 1 {
		source += fmt.Sprintf("{{ .Server.Labels.key%d }}", i)
	}
	reads := Reads([]taskdir.File{{Name: "conf.tmpl", Content: []byte(source)}})
	assert.Equal(t, []string{".Server.Labels"}, reads)
}
