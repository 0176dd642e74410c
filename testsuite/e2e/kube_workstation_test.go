package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
)

var controlPlane kubetest.Shared //nolint:gochecknoglobals // It takes seconds to start, so the tests share it.

// kubeWorkstation is a workstation with a namespace in a real control plane, and a kubeconfig for it.
type kubeWorkstation struct {
	*workstation
	ns *kubetest.Namespace
}

func withKubernetes(t *testing.T) kubeWorkstation {
	t.Helper()
	plane := controlPlane.Reserve(t)
	w := kubeWorkstation{newWorkstation(t), plane().Namespace(t)}
	w.write("kubeconfig", w.ns.Kubeconfig(w.ns.Address, w.ns.AdminToken))
	return w
}

// expand fills in the placeholders of a spec. @NS@ is the test's namespace, and @POLL@ is a short poll interval. @OWN@
// has the first keys of a converge section, which limit the gates to that namespace and make them quick.
func (w kubeWorkstation) expand(text string) string {
	return strings.NewReplacer(
		"@NS@", w.ns.Name,
		"@POLL@", "poll: 100ms",
		"@OWN@", "namespaces: ["+w.ns.Name+"], stability: {window: 1ms, poll: 100ms}",
	).Replace(text)
}

// kubernetes writes a spec with no servers, and this in its kubernetes section.
func (w kubeWorkstation) kubernetes(section string) {
	w.t.Helper()
	indented := strings.ReplaceAll(section, "\n", "\n  ")
	w.write("cluster.yaml", w.expand("name: shop\nkubernetes:\n  kubeconfig: {file: kubeconfig}"+indented))
}

// startIngress starts a TLS server for hosts under shop.test, writes its certificate to ca.pem, and returns its
// address.
func (w kubeWorkstation) startIngress(handler http.HandlerFunc) string {
	w.t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("shop.test", nil, []string{"*.shop.test"})
	require.NoError(w.t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	require.NoError(w.t, err)
	w.write("ca.pem", string(certificate))
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// These types are written out, and not shared with the product, so that a renamed field fails a test.
type (
	convergence struct {
		Run      int    `json:"run"`
		State    string `json:"state"`
		Labels   gate   `json:"labels"`
		Labelled []struct {
			Node, Key, Value string
		} `json:"labelled"`
		Gates []gate `json:"gates"`
		Heals []struct {
			Gate, Action, Outcome, Detail string
			Target                        struct{ Kind, Name string }
		} `json:"heals"`
		Warnings []string `json:"warnings"`
		PausedAt string   `json:"paused_at"`
	}
	gate struct {
		Name         string   `json:"name"`
		State        string   `json:"state"`
		Reason       string   `json:"reason"`
		Problems     []string `json:"problems"`
		Deadline     string   `json:"deadline"`
		TimeLeft     string   `json:"time_left"`
		HoldingSince string   `json:"holding_since"`
		Relapses     int      `json:"relapses"`
	}
)

func convergenceOf(p *process) convergence {
	p.t.Helper()
	return decode[struct{ Convergence convergence }](p).Convergence
}

// converge runs the command to its end, and checks its exit status.
func (w kubeWorkstation) converge(status int, flags ...string) convergence {
	w.t.Helper()
	return convergenceOf(w.start(append([]string{"converge", "--json"}, flags...)...).exits(status))
}

// awaitStatus waits until the convergence in slipway status is as wanted.
func (w kubeWorkstation) awaitStatus(what string, wanted func(convergence) bool) {
	w.t.Helper()
	peer.Await(w.t, what, func() bool {
		c := convergenceOf(w.ok("status", "--json"))
		return len(c.Gates) > 0 && wanted(c)
	})
}

func (c convergence) states() (states []string) {
	for _, gate := range c.Gates {
		states = append(states, gate.Name+" "+gate.State)
	}
	return states
}

func (c convergence) heals() (heals []string) {
	for _, heal := range c.Heals {
		heals = append(heals, fmt.Sprintf("%s %s %s", heal.Action, heal.Target.Name, heal.Outcome))
	}
	return heals
}
