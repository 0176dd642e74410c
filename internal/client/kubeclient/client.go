// Package kubeclient reads and changes objects through one Kubernetes API, directly or through an SSH tunnel.
//
// Start with New. The methods of Client read what the readiness gates need and carry out heals and node operations.
// Resources reaches objects of any kind, for manifests. The package makes no decisions and does not retry: it returns
// what the API said, and Client.Explain turns an error into a message for users.
package kubeclient

import (
	"context"
	"net/http"
	"net/url"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/client/webprobe"
)

const (
	requestTimeout = 20 * time.Second
	// fieldManager is the name under which the API records this package's changes to nodes and workloads.
	fieldManager = "slipway"
	// unlimitedQPS turns off client-go's rate limiter. Requests are sent one at a time, and the API has its own limits.
	unlimitedQPS = -1
)

// Client is a client of one Kubernetes API.
type Client struct {
	api  *kubernetes.Clientset
	http *http.Client
	// host is the API's HOST:PORT, for messages.
	host string
}

// New returns a client without connecting. If tunnel is nil, the API is reached directly.
func New(config *rest.Config, tunnel webprobe.Dialer) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.UserAgent = "slipway/" + buildinfo.Version()
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = unlimitedQPS
	config.Dial = tunnel
	// Setting a proxy function also keeps the transport out of client-go's process-wide cache.
	if config.Proxy == nil {
		config.Proxy = defaultProxy(tunnel)
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return noRetryTransport{next: next} })

	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	api, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	baseURL := api.CoreV1().RESTClient().Get().URL()
	return &Client{api: api, http: httpClient, host: baseURL.Host}, nil
}

// defaultProxy applies the worker's proxy variables only to an API that is reached directly.
func defaultProxy(tunnel webprobe.Dialer) func(*http.Request) (*url.URL, error) {
	if tunnel != nil {
		return http.ProxyURL(nil)
	}
	return http.ProxyFromEnvironment
}

// Close closes the client's connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// CheckLogin returns nil if the API accepts the credentials. It reads a path that Kubernetes shows to every
// authenticated user, and to nobody else.
func (c *Client) CheckLogin(ctx context.Context) error {
	return c.api.CoreV1().RESTClient().Get().AbsPath("/api").Do(ctx).Error()
}

// RESTConfig returns a configuration for libraries that create clients of their own. Their requests use this client's
// credentials and tunnel, and are all cancelled when ctx ends.
func (c *Client) RESTConfig(ctx context.Context) *rest.Config {
	baseURL := c.api.RESTClient().Get().URL()
	baseURL.RawQuery = ""
	return &rest.Config{
		Host:           baseURL.String(),
		Transport:      WithContext(ctx, c.http.Transport),
		QPS:            unlimitedQPS,
		WarningHandler: rest.NoWarnings{},
		UserAgent:      "slipway",
	}
}
