package hcloudsim

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// backend is a target as one service sees it.
type backend struct {
	machine Machine
	address string
	status  string
	// doubts counts the latest checks that went against the status.
	doubts int
	open   atomic.Int64
	// wanted ends when it is no longer a target.
	wanted context.Context
	drop   func()
}

// refresh starts checking new targets, and stops checking old ones.
func (l *listener) refresh() {
	servers := l.project.backends(l.balancer)
	for id, b := range l.backends {
		s := l.project.servers[id]
		if !slices.Contains(servers, s) || l.project.wayTo(l.balancer, s) != b.address {
			b.drop()
			delete(l.backends, id)
		}
	}
	for _, s := range servers {
		if l.backends[s.ID] == nil {
			b := &backend{machine: s.machine, address: l.project.wayTo(l.balancer, s), status: "unknown"}
			b.wanted, b.drop = context.WithCancel(l.alive)
			l.backends[s.ID] = b
			go l.watch(b)
		}
	}
}

func (l *listener) watch(b *backend) {
	for b.wanted.Err() == nil {
		l.cloud.mutex.Lock()
		check := l.service.Check
		l.cloud.mutex.Unlock()
		passed := check.passes(b.wanted, b)
		l.cloud.mutex.Lock()
		b.record(passed, check.Retries)
		l.cloud.mutex.Unlock()
		select {
		case <-time.After(cmp.Or(l.cloud.options.HealthInterval, time.Duration(check.Interval)*time.Second)):
		case <-b.wanted.Done():
		}
	}
}

// record lets the first check decide. After that, a change takes as many in a row as the service says.
func (b *backend) record(passed bool, retries int) {
	seen := "unhealthy"
	if passed {
		seen = "healthy"
	}
	b.doubts++
	if b.status == seen || b.status == "unknown" || b.doubts >= retries {
		b.status, b.doubts = seen, 0
	}
}

func (check healthCheck) passes(ctx context.Context, b *backend) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(check.Timeout)*time.Second)
	defer cancel()
	conn, err := b.machine.DialAt(ctx, b.address, check.Port)
	if err != nil {
		return false
	}
	defer conn.Close()
	if check.HTTP == nil {
		return true
	}
	scheme := "http"
	if check.HTTP.TLS {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+b.machine.IP()+"/"+strings.TrimPrefix(check.HTTP.Path, "/"), nil)
	if err != nil {
		return false
	}
	request.Host = check.HTTP.Domain
	response, err := (&http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return strings.Contains(string(body), check.HTTP.Response) && slices.ContainsFunc(check.HTTP.StatusCodes, func(pattern string) bool {
		matched, _ := path.Match(pattern, strconv.Itoa(response.StatusCode))
		return matched
	})
}
