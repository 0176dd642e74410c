// Package health probes one instance of a service, from the worker or from the instance's own server.
// Start with Prober.Probe. What a result means for the instance is decided in package publish.
package health

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Check is one probe to make.
type Check struct {
	desired.Health
	Address string
	// InstancePort is probed if Health has no port.
	InstancePort int
	// ProxyHeader is true if the port expects each connection to start with the header of the PROXY protocol.
	ProxyHeader bool
	// From, if set, is the server that makes the connection, through SSH port forwarding.
	From *sshtarget.Target
}

func (c Check) hostPort() string {
	port := cmp.Or(c.Port, c.InstancePort)
	return net.JoinHostPort(c.Address, strconv.Itoa(port))
}

func (c Check) acceptsStatus(status int) bool {
	if len(c.Statuses) > 0 {
		return slices.Contains(c.Statuses, status)
	}
	return status >= http.StatusOK && status < http.StatusBadRequest
}

// Prober makes probes.
type Prober struct {
	Pool *sshconn.Pool
}

// Probe reports a failure only if the instance, or its server's kernel, has answered. Any other problem, such as a
// failed SSH login, says nothing about the instance, and yields no result.
func (p Prober) Probe(ctx context.Context, check Check) publish.Probe {
	dial := new(net.Dialer).DialContext
	if check.From != nil {
		session, err := p.Pool.Session(ctx, *check.From)
		if err != nil {
			return publish.Probe{Reason: "no probe could be made over SSH: " + failure.Message(err)}
		}
		defer session.Release(false)
		dial = session.Dial
	}

	// The timeout starts here, so that a slow SSH login does not count against the instance.
	ctx, cancel := context.WithTimeout(ctx, time.Duration(check.Timeout))
	defer cancel()

	conn, err := dial(ctx, "tcp", check.hostPort())
	if err != nil {
		return classifyDialError(check.hostPort(), check.Timeout, err)
	}
	defer conn.Close()

	if check.ProxyHeader {
		// This is the header for a connection that relays no client. A broken connection fails its next write too.
		_, _ = io.WriteString(conn, "PROXY UNKNOWN\r\n")
	}
	if check.Type == desired.HealthTCP {
		return publish.Probe{Result: publish.ProbePassed}
	}
	return probeHTTP(ctx, conn, check)
}

func probeHTTP(ctx context.Context, conn net.Conn, check Check) publish.Probe {
	address := check.hostPort()
	status, err := getStatus(ctx, conn, check)
	switch {
	case err != nil && ctx.Err() != nil:
		return timedOut(address, check.Timeout)
	case err != nil:
		return failed("%s gives no %s answer: %v", address, check.Type, err)
	case !check.acceptsStatus(status):
		return failed("%s answers %s with status %d", address, check.Path, status)
	default:
		return publish.Probe{Result: publish.ProbePassed}
	}
}

// getStatus sends one GET over the connection. It follows no redirect, and uses no proxy.
func getStatus(ctx context.Context, conn net.Conn, check Check) (int, error) {
	url := string(check.Type) + "://" + check.hostPort() + check.Path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	request.Host = check.Host
	request.Header.Set("User-Agent", "slipway/"+buildinfo.Version())

	transport := http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{
			ServerName: check.Host,
			// The certificate is for the service's name, and not for the instance's address.
			InsecureSkipVerify: true, //nolint:gosec // A probe sends no secret, and reads only the status.
		},
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}

func classifyDialError(address string, timeout text.Duration, err error) publish.Probe {
	// An SSH server passes its kernel's error on only as text.
	forwardErr, isForwardErr := errors.AsType[*ssh.OpenChannelError](err)
	isErrno := func(errno syscall.Errno) bool {
		if isForwardErr {
			return strings.Contains(strings.ToLower(forwardErr.Message), errno.Error())
		}
		return errors.Is(err, errno)
	}
	netErr, isNetErr := errors.AsType[net.Error](err)

	switch {
	case isErrno(syscall.ECONNREFUSED):
		return failed("%s refuses connections", address)
	case isErrno(syscall.EHOSTUNREACH), isErrno(syscall.ETIMEDOUT), isNetErr && netErr.Timeout():
		return timedOut(address, timeout)
	case isForwardErr:
		const advice = "allow that with AllowTcpForwarding, or set health.via to direct"
		return publish.Probe{Reason: "its SSH server does not forward to " + address + "; " + advice}
	default:
		return publish.Probe{Reason: "no probe could be made: " + err.Error()}
	}
}

func failed(format string, args ...any) publish.Probe {
	return publish.Probe{Result: publish.ProbeFailed, Reason: fmt.Sprintf(format, args...)}
}

func timedOut(address string, timeout text.Duration) publish.Probe {
	return publish.Probe{Result: publish.ProbeTimedOut, Reason: address + " does not answer within " + timeout.String()}
}
