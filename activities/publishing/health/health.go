// Package health probes instances, from the worker or from their own servers.
package health

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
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
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Check is one probe to make.
type Check struct {
	desired.Health
	Address string
	// InstancePort is probed if Health has no port.
	InstancePort int
	// Through, if set, is the server that makes the connection.
	Through *protocol.Target
}

// Prober makes probes.
type Prober struct{ Pool *sshconn.Pool }

// Probe fails only on the word of the instance or of its server's kernel. Whatever else goes wrong says nothing of it.
func (p Prober) Probe(ctx context.Context, check Check) publish.Probe {
	dial := new(net.Dialer).DialContext
	if check.Through != nil {
		session, err := p.Pool.Session(ctx, *check.Through)
		if err != nil {
			return publish.Probe{Reason: "no probe could be made over SSH: " + failure.Message(err)}
		}
		defer session.Release(false)
		dial = session.Dial
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(check.Timeout))
	defer cancel()
	address := net.JoinHostPort(check.Address, strconv.Itoa(cmp.Or(check.Port, check.InstancePort)))
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return unconnected(address, check.Timeout, err)
	}
	defer conn.Close()
	if check.Type == desired.HealthTCP {
		return publish.Probe{Result: publish.ProbePassed}
	}
	switch status, err := get(ctx, conn, address, check.Health); {
	case err != nil && ctx.Err() != nil:
		return silent(address, check.Timeout)
	case err != nil:
		return publish.Probe{Result: publish.ProbeFailed, Reason: fmt.Sprintf("%s gives no %s answer: %v", address, check.Type, err)}
	case slices.Contains(check.Statuses, status), len(check.Statuses) == 0 && status >= http.StatusOK && status < http.StatusBadRequest:
		return publish.Probe{Result: publish.ProbePassed}
	default:
		return publish.Probe{Result: publish.ProbeFailed, Reason: fmt.Sprintf("%s answers %s with status %d", address, check.Path, status)}
	}
}

func silent(address string, timeout text.Duration) publish.Probe {
	return publish.Probe{Result: publish.ProbeTimedOut, Reason: address + " does not answer within " + timeout.String()}
}

func unconnected(address string, timeout text.Duration, err error) publish.Probe {
	// An SSH server passes on the kernel's error only as text.
	forward, forwarded := errors.AsType[*ssh.OpenChannelError](err)
	is := func(errno syscall.Errno) bool {
		return errors.Is(err, errno) || forwarded && strings.Contains(strings.ToLower(forward.Message), errno.Error())
	}
	network, _ := errors.AsType[net.Error](err)
	switch {
	case is(syscall.ECONNREFUSED):
		return publish.Probe{Result: publish.ProbeFailed, Reason: address + " refuses connections"}
	case is(syscall.EHOSTUNREACH), is(syscall.ETIMEDOUT), network != nil && network.Timeout():
		return silent(address, timeout)
	case forwarded:
		return publish.Probe{Reason: "its SSH server does not forward to " + address + "; allow that with AllowTcpForwarding, or set health.via to direct"}
	}
	return publish.Probe{Reason: "no probe could be made: " + err.Error()}
}

// get follows no redirect, and uses no proxy.
func get(ctx context.Context, conn net.Conn, address string, health desired.Health) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(health.Type)+"://"+address+health.Path, nil)
	if err != nil {
		return 0, err
	}
	request.Host = health.Host
	request.Header.Set("User-Agent", "slipway/"+buildinfo.Version())
	transport := http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }, DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{ServerName: health.Host, InsecureSkipVerify: true}, //nolint:gosec // A certificate is for the service's name, and a probe sends no secret.
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close() // Only the status counts.
	return response.StatusCode, nil
}
