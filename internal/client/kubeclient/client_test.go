package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/base/fence"
)

// These tests script the API's responses. Package activities/kubernetes tests this client against a real API server.

func newClient(t *testing.T, host string) *Client {
	t.Helper()
	client, err := New(&rest.Config{Host: host}, nil)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return newClient(t, server.URL)
}

func TestListsFollowEveryPageOfEveryNamespace(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		page := r.URL.Query().Get("continue")
		next := map[string]string{"": "2"}[page]
		const list = `{"apiVersion": "v1", "kind": "ServiceList", "metadata": {"continue": %q},
			"items": [{"metadata": {"name": %q}}]}`
		fmt.Fprintf(w, list, next, r.URL.Path+page)
	})

	services, err := client.Services(t.Context(), Scope{"a", "b"})

	require.NoError(t, err)
	var requests []string
	for _, service := range services {
		requests = append(requests, service.Name)
	}
	assert.Equal(t, []string{
		"/api/v1/namespaces/a/services", "/api/v1/namespaces/a/services2",
		"/api/v1/namespaces/b/services", "/api/v1/namespaces/b/services2",
	}, requests)
}

func TestACustomResourceIsReadInTheFirstVersionThatHasIt(t *testing.T) {
	const group = "kustomize.toolkit.fluxcd.io"
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/apis/" + group:
			fmt.Fprintf(w, `{"versions": [{"groupVersion": "%[1]s/v2"}, {"groupVersion": "%[1]s/v1"}]}`, group)
		case "/apis/" + group + "/v1/kustomizations":
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "apps"}}]}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})

	kinds, err := client.Flux(t.Context(), nil)

	require.NoError(t, err)
	require.Len(t, kinds[0].Objects, 1)
	assert.Equal(t, "apps", kinds[0].Objects[0].Name)
	assert.True(t, kinds[0].IsInstalled)
	assert.False(t, kinds[1].IsInstalled)
}

func TestADroppedConnectionIsReportedAndNotRetried(t *testing.T) {
	var requests atomic.Int32
	client := clientOf(t, func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	})

	err := client.CheckLogin(t.Context())

	assert.EqualValues(t, 1, requests.Load())
	assert.True(t, IsUnavailable(err))
	assert.True(t, IsUnavailable(errors.New(err.Error())), "Helm passes errors on as text")
	want := "cannot reach the Kubernetes API at " + client.host + ": the connection was closed without an answer"
	assert.Equal(t, want, client.Explain(err))
}

func TestExplainNamesRefusedCredentialsAndAnUntrustedServer(t *testing.T) {
	refusing := clientOf(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	assert.Contains(t, refusing.Explain(refusing.CheckLogin(t.Context())), "refuses the kubeconfig's credentials")

	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	untrusted := newClient(t, server.URL)
	assert.Contains(t, untrusted.Explain(untrusted.CheckLogin(t.Context())), "is not the one that the kubeconfig trusts")
}

func TestIsUnavailable(t *testing.T) {
	for err, want := range map[error]bool{
		apierrors.NewServiceUnavailable("starting"):            true,
		apierrors.NewTooManyRequests("slow down", 1):           true,
		errors.New(`failed calling webhook "policy.test"`):     true,
		errors.New("etcdserver: leader changed"):               true,
		apierrors.NewBadRequest("no such field"):               false,
		errors.New(`webhook "policy.test" denied the request`): false,
	} {
		assert.Equal(t, want, IsUnavailable(err), err)
	}
}

func TestAFencedWorkerReadsButDoesNotWrite(t *testing.T) {
	var methods []string
	client := clientOf(t, func(_ http.ResponseWriter, r *http.Request) { methods = append(methods, r.Method) })
	ctx := fence.WithCheck(t.Context(), func(context.Context) error { return errors.New("lost") })

	require.NoError(t, client.CheckLogin(ctx))
	require.Error(t, client.DeleteNode(ctx, "web"))
	assert.Equal(t, []string{http.MethodGet}, methods)
}

func TestARequestWithoutAContextEndsWithThatOfItsTransport(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, server.URL, nil)
	require.NoError(t, err)

	_, err = WithContext(ctx, server.Client().Transport).RoundTrip(request) //nolint:bodyclose // There is no response.

	assert.ErrorIs(t, err, context.Canceled)
}
