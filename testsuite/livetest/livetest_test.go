package livetest

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

const token = "a-token-that-must-stay-out-of-the-transcript"

func record(t *testing.T, options hcloudsim.Options) (*Recorder, *hcloudsim.Cloud) {
	t.Parallel()
	options.Dir = t.TempDir()
	options.RateLimit = 1e6
	options.HealthInterval = 20 * time.Millisecond
	cloud := hcloudsim.New(options)
	server := httptest.NewServer(cloud)
	recorder, err := NewRecorder(Config{
		Endpoint: server.URL + "/v1",
		Token:    token,
		Path:     filepath.Join(t.TempDir(), "transcript"),
		Interval: 10 * time.Millisecond,
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, recorder.Close())
		assert.NoError(t, cloud.Close())
		assert.Empty(t, cloud.Violations())
	})
	return recorder, cloud
}

func verdicts(t *testing.T, recorder *Recorder) map[string]Verdict {
	entries, err := Read(recorder.config.Path)
	require.NoError(t, err)
	summary := Summarize(entries)
	t.Log("\n", summary)
	found := map[string]Verdict{}
	for _, finding := range summary {
		found[finding.Assumption] = finding.Verdict
	}
	return found
}

func TestATranscriptHoldsNoSecret(t *testing.T) {
	recorder, cloud := record(t, hcloudsim.Options{})
	proxy := httptest.NewServer(recorder.Proxy())
	defer proxy.Close()
	api := hcloud.NewClient(hcloud.WithEndpoint(proxy.URL), hcloud.WithToken(token))

	created, _, err := api.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name:             "web",
		ServerType:       &hcloud.ServerType{Name: "cx23"},
		Image:            &hcloud.Image{Name: "debian-12"},
		StartAfterCreate: new(false),
		UserData:         "#!/bin/sh\necho hunter2",
	})
	require.NoError(t, err)
	require.NotEmpty(t, created.RootPassword, "the client gets the reply as it is")
	_, _, err = api.SSHKey.Create(t.Context(), hcloud.SSHKeyCreateOpts{Name: "k", PublicKey: "ssh-ed25519 AAAAC3"})
	require.Error(t, err)
	cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: "unauthorized", Message: "no such token: " + token})
	_, err = api.Server.All(t.Context())
	require.ErrorContains(t, err, token)
	recorder.Note(Check{Assumption: "A guest is quiet.", Output: "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNz"})

	transcript, err := os.ReadFile(recorder.config.Path)
	require.NoError(t, err)
	for _, secret := range []string{token, "hunter2", created.RootPassword, "AAAAC3", "b3BlbnNz"} {
		assert.NotContains(t, string(transcript), secret)
	}
	for _, fact := range []string{`"POST /servers"`, `"initializing"`, `"locked":false`, `"create_server"`, "no such"} {
		assert.Contains(t, string(transcript), fact)
	}
}

func TestTheProbeFindsTheStandInAsAssumedAndLeavesNothing(t *testing.T) {
	recorder, _ := record(t, hcloudsim.Options{})
	ctx, stop := context.WithCancel(t.Context())
	var sampler sync.WaitGroup
	sampler.Go(func() { recorder.Sample(ctx) })
	require.NoError(t, recorder.Probe(t.Context(), "live"))
	stop()
	sampler.Wait()

	found := verdicts(t, recorder)
	for _, assumption := range []string{
		"The reply to a create lists an action for the start and for each attachment.",
		"A server's own list of actions has all those of its create.",
		"An action can be read by its ID until it has been seen to end.",
		"Once an action has succeeded, the server shows its effect.",
		"An attachment can end after the start.",
		"A repeated attachment is refused as already done, or as locked.",
		"A deleted server is gone at once.",
		"A deleted server frees its firewall, volume and network within 90 seconds.",
		"A firewall cannot be removed from a deleted server, which is not found.",
		"A repeated change to a load balancer is refused as already done.",
		BalancerForwards,
		ConnectionStays,
	} {
		assert.Equal(t, Confirmed, found[assumption], assumption)
	}
	assertNothingIsLeft(t, recorder)
}

func TestTheProbeNoticesABalancerThatCutsConnections(t *testing.T) {
	recorder, _ := record(t, hcloudsim.Options{CutOnTargetRemoval: true})
	require.NoError(t, recorder.Probe(t.Context(), "live"))
	assert.Equal(t, Contradicted, verdicts(t, recorder)[ConnectionStays])
}

func TestTheManualListsWhatTheLiveTestSettles(t *testing.T) {
	page, err := os.ReadFile("../../docs/internals/testing.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n### What the live test settles\n")
	section, _, _ = strings.Cut(section, "\n#")

	var listed, judged []string
	for line := range strings.Lines(section) {
		if item, isItem := strings.CutPrefix(line, "- "); isItem {
			listed = append(listed, strings.TrimSpace(item))
		}
	}
	for _, finding := range Summarize(nil) {
		assert.Equal(t, NotSeen, finding.Verdict)
		judged = append(judged, finding.Assumption)
	}
	assert.Equal(t, judged, listed)
}

func TestAProbeThatFailsLeavesNothing(t *testing.T) {
	recorder, cloud := record(t, hcloudsim.Options{})
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: "start_server"})
	require.ErrorContains(t, recorder.Probe(t.Context(), "live"), "injected fault")
	assertNothingIsLeft(t, recorder)
}

func assertNothingIsLeft(t *testing.T, recorder *Recorder) {
	api := recorder.api(probeClient)
	for _, kind := range []string{"servers", "ssh_keys", "networks", "firewalls", "volumes", "load_balancers"} {
		request, err := api.NewRequest(t.Context(), "GET", "/"+kind, nil)
		require.NoError(t, err)
		var page map[string]json.RawMessage
		_, err = api.Do(request, &page)
		require.NoError(t, err)
		assert.JSONEq(t, "[]", string(page[kind]), kind)
	}
}

func TestVerdicts(t *testing.T) {
	action := func(command, status string) string {
		return `{"id": 1, "command": "` + command + `", "status": "` + status + `", ` +
			`"resources": [{"id": 7, "type": "server"}]}`
	}
	begin := func(verb, command string) string {
		return verb + ` => {"action": ` + action(command, "running") + `}`
	}
	poll := func(command, status string) string {
		return `GET /actions => {"actions": [` + action(command, status) + `]}`
	}
	read := func(status string) string {
		return `GET /servers => {"servers": [{"id": 7, "status": "` + status + `"}]}`
	}
	start := begin("POST /servers/7/actions/poweron", "start_server")
	resize := begin("POST /servers/7/actions/change_type", "change_server_type")
	const target = `GET /load_balancers/8 => {"load_balancer": {"targets": ` +
		`[{"server": {"id": 7}, "health_status": [{"status": "unknown"}]}]}}`

	for name, c := range map[string]struct {
		exchanges  []string
		assumption string
		want       Verdict
	}{
		"off between two sightings of a running start": {
			[]string{start, read("off"), poll("start_server", "running")}, "A server can show as off", Confirmed,
		},
		"off when the start may have ended": {
			[]string{start, read("off"), poll("start_server", "error")}, "A server can show as off", NotSeen,
		},
		"off after the start has succeeded": {
			[]string{start, poll("start_server", "success"), read("off")}, "Once an action", Contradicted,
		},
		"an unexpected status during a resize": {
			[]string{resize, read("rebuilding"), poll("change_server_type", "running")}, "A server shows as mi", Contradicted,
		},
		"a repeated resize that is accepted": {[]string{resize, resize}, "A repeated resize", Contradicted},
		"a repeated resize that is refused": {
			[]string{resize, `POST /servers/7/actions/change_type => {"error": {"code": "locked"}}`},
			"A repeated resize", Confirmed,
		},
		"listed after its deletion": {
			[]string{begin("DELETE /servers/7", "delete_server"), read("deleting")}, "A deleted server is gone", Contradicted,
		},
		"a target that starts as unknown": {[]string{target}, "A new target", Confirmed},
		"a target that stays unknown":     {slices.Repeat([]string{target}, 20), "A target that works", Contradicted},
	} {
		t.Run(name, func(t *testing.T) {
			var entries []Entry
			for i, exchange := range c.exchanges {
				call, reply, _ := strings.Cut(exchange, " => ")
				entries = append(entries, Entry{
					Began:  time.Unix(int64(2*i), 0),
					Ended:  time.Unix(int64(2*i+1), 0),
					Client: probeClient,
					Call:   call,
					Status: 200,
					Reply:  json.RawMessage(reply),
				})
			}
			var found []Verdict
			for _, finding := range Summarize(entries) {
				if strings.HasPrefix(finding.Assumption, c.assumption) {
					found = append(found, finding.Verdict)
				}
			}
			assert.Equal(t, []Verdict{c.want}, found)
		})
	}
}
