package helm

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	connectTimeout  = 20 * time.Second
	responseTimeout = time.Minute
	downloadTimeout = 5 * time.Minute
	maxRedirects    = 10
)

// ErrUnavailable means that a download has failed in a way that may pass, so that it is worth trying again.
var ErrUnavailable = errors.New("cannot download the chart")

// download returns a chart's archive from a chart repository or an OCI registry.
func download(ctx context.Context, chart manifests.Chart, auth manifests.RepoAuth) ([]byte, error) {
	transport := newDownloadTransport(auth.CA)
	defer transport.CloseIdleConnections()
	client := &http.Client{
		Transport:     kubeclient.WithContext(ctx, transport),
		Timeout:       downloadTimeout,
		CheckRedirect: checkRedirect,
	}

	var archive []byte
	var err error
	if chart.Repo == "" {
		archive, err = pullFromRegistry(client, chart, auth)
	} else {
		archive, err = downloadFromRepository(ctx, client, chart, auth)
	}

	_, isUnknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case isTransient(err):
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	case isUnknownCA:
		return nil, fmt.Errorf("%w; set ca to the file of the authority that signed it", err)
	default:
		return archive, err
	}
}

// newDownloadTransport trusts the system's roots, and a CA in PEM if one is given.
func newDownloadTransport(ca string) *http.Transport {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(ca))

	dialer := &net.Dialer{Timeout: connectTimeout}
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           dialer.DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: responseTimeout,
	}
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	isDowngrade := earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https"
	if isDowngrade || len(earlier) >= maxRedirects {
		return errors.New("it redirects from https to http, or redirects too often")
	}
	return nil
}

func isTransient(err error) bool {
	response, isResponse := errors.AsType[*errcode.ErrorResponse](err)
	if isResponse {
		return isTransientStatus(response.StatusCode)
	}

	_, isConnectionErr := errors.AsType[*net.OpError](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	isTimeout := isNetErr && netErr.Timeout()
	isCutOff := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return isConnectionErr || isTimeout || isCutOff
}

func isTransientStatus(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}
