// Package kubeclient reads and changes objects through a Kubernetes API.
package kubeclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/client/webprobe"
)

const requestTimeout = 20 * time.Second

// Client is one API's.
type Client struct {
	api    *kubernetes.Clientset
	http   *http.Client
	server string
}

// New connects to nothing yet. With no tunnel, the API is reached directly.
func New(config *rest.Config, tunnel webprobe.Dialer) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.UserAgent, config.WarningHandler = requestTimeout, "slipway/"+buildinfo.Version(), rest.NoWarnings{}
	// Requests go one after another, and the API has its own limits.
	config.QPS, config.Dial = -1, tunnel
	// Naming a proxy function also keeps the transport out of client-go's process-wide cache.
	switch {
	case config.Proxy != nil:
	case tunnel != nil:
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	default:
		config.Proxy = http.ProxyFromEnvironment
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return once{next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	api, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{api: api, http: httpClient, server: api.CoreV1().RESTClient().Get().URL().Host}, nil
}

// once hides the cause of a broken connection from client-go, which would try again for ten seconds before anyone hears of it.
type once struct{ http.RoundTripper }

type wireError struct{ cause error }

func (wireError) Error() string { return "no answer" }

func (o once) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := fence.CheckRequest(request.Context(), request); err != nil {
		return nil, wireError{err}
	}
	response, err := o.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, wireError{cmp.Or(request.Context().Err(), err)}
	}
	return response, nil
}

// WrappedRoundTripper lets Close find the connections.
func (o once) WrappedRoundTripper() http.RoundTripper { return o.RoundTripper }

// Close ends the connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// Explain puts an error in words that stay the same while its cause does.
func (c *Client) Explain(err error) string {
	wire, onTheWay := errors.AsType[wireError](err)
	if onTheWay {
		err = wire.cause
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, onTheWire := errors.AsType[net.Error](err)
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Sprintf("the Kubernetes API at %s refuses the kubeconfig's credentials; renew them", c.server)
	case unverified:
		return fmt.Sprintf("the Kubernetes API at %s is not the one that the kubeconfig trusts: %s", c.server, webprobe.Explain(err, requestTimeout))
	case onTheWay || onTheWire || errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("cannot reach the Kubernetes API at %s: %s", c.server, webprobe.Explain(err, requestTimeout))
	}
	return fmt.Sprintf("the Kubernetes API at %s says: %v", c.server, err)
}
