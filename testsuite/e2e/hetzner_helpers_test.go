package e2e

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// shownPlan is written out, and not shared with the product, so that a renamed field fails a test.
type shownPlan struct {
	Changes []struct {
		Action, Kind, Name string
		Details            []string
	}
	Tasks []struct {
		Task, Operation, Reason string
		Servers                 []string
	}
	Secrets  []string `json:"changed_secrets"`
	Warnings []string
	Cost     struct {
		Currency      string
		Before, After float64
	}
}

func (w *workstation) plan() shownPlan {
	w.t.Helper()
	return decode[shownPlan](w.ok("plan", "--json"))
}

func (p shownPlan) titles() (titles []string) {
	for _, change := range p.Changes {
		titles = append(titles, change.Action+" "+change.Kind+" "+change.Name)
	}
	return titles
}

// assertNoChanges checks that an apply would do nothing.
func (w *workstation) assertNoChanges() {
	w.t.Helper()
	w.ok("plan", "--exit-code").prints("No changes")
}

// edit replaces text in the spec. The arguments are pairs of old and new text.
func (w *workstation) edit(pairs ...string) {
	w.t.Helper()
	spec := w.read("cluster.yaml")
	for pair := range slices.Chunk(pairs, 2) {
		require.Contains(w.t, spec, pair[0])
		spec = strings.ReplaceAll(spec, pair[0], pair[1])
	}
	w.write("cluster.yaml", spec)
}

// must returns the value of a call to the stand-in, and panics if the call has failed.
func must[T any](value T, _ *hcloud.Response, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// awaitAction waits until an action at Hetzner has succeeded.
func awaitAction(t *testing.T, api *hcloud.Client, action *hcloud.Action) {
	t.Helper()
	peer.Await(t, action.Command, func() bool {
		return must(api.Action.GetByID(t.Context(), action.ID)).Status == hcloud.ActionStatusSuccess
	})
}

func serverNamed(t *testing.T, api *hcloud.Client, name string) *hcloud.Server {
	t.Helper()
	server := must(api.Server.GetByName(t.Context(), name))
	require.NotNil(t, server, name)
	return server
}

// cloudResources lists a project's resources as "KIND NAME", sorted. It lists a state mark only if that is all.
func cloudResources(t *testing.T, api *hcloud.Client) (names []string) {
	t.Helper()
	marks := 0
	for _, kind := range []string{
		"servers", "ssh_keys", "networks", "firewalls", "placement_groups", "volumes", "floating_ips", "images",
	} {
		query := "?per_page=50"
		if kind == "images" {
			query += "&type=snapshot"
		}
		request, err := api.NewRequest(t.Context(), http.MethodGet, "/"+kind+query, nil)
		require.NoError(t, err)
		var page map[string]json.RawMessage
		_, err = api.Do(request, &page)
		require.NoError(t, err)
		var items []struct {
			Name, Description string
			Labels            map[string]string
		}
		require.NoError(t, json.Unmarshal(page[kind], &items))
		for _, item := range items {
			name, _, _ := strings.Cut(cmp.Or(item.Name, item.Description), "-key-")
			if item.Labels["slipway/mark"] != "" {
				marks++
				continue
			}
			names = append(names, kind+" "+name)
		}
	}
	if len(names) == 0 && marks > 0 {
		return []string{"the mark of a run"}
	}
	slices.Sort(names)
	return names
}

// readOnServer reads a file of a simulated machine.
func readOnServer(t *testing.T, cloud *hcloudsim.Cloud, server, path string) string {
	t.Helper()
	content, err := os.ReadFile(cloud.Machine(server).Path(path))
	require.NoError(t, err)
	return string(content)
}

// foreignServer creates a running server that Slipway does not own, and that accepts the workstation's key.
func (w *workstation) foreignServer(api *hcloud.Client, name string) *hcloud.Server {
	w.t.Helper()
	keys := cloudKeys(w.t, api)
	if len(keys) == 0 {
		key := must(api.SSHKey.Create(w.t.Context(), hcloud.SSHKeyCreateOpts{Name: "mine", PublicKey: w.publicKey}))
		keys = append(keys, key)
	}
	made := must(api.Server.Create(w.t.Context(), hcloud.ServerCreateOpts{
		Name:       name,
		ServerType: &hcloud.ServerType{Name: "cx23"},
		Image:      &hcloud.Image{Name: "debian-12"},
		SSHKeys:    keys,
		UserData:   "#cloud-config\nwrite_files: [{path: /etc/ssh/sshd_config.d/port.conf, content: Port 2222}]",
	}))
	awaitAction(w.t, api, made.NextActions[0])
	return made.Server
}
