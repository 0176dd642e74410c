package embedded

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/server/common/primitives"
)

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// CheckPort returns why nothing can listen on a loopback port, or nil.
func CheckPort(ctx context.Context, port int) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

// reserve keeps a free port from other servers that are starting, by holding the UDP port of the same number until this one has had time to listen.
func reserve(ctx context.Context, port int) error {
	token, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopback(port))
	if err != nil {
		return err
	}
	if err := CheckPort(ctx, port); err != nil {
		return errors.Join(err, token.Close())
	}
	time.AfterFunc(time.Minute, func() { _ = token.Close() })
	return nil
}

// FreePort returns the preferred port if it is free, or else another that is not among the taken.
// Temporal wants port numbers and not listeners, so it picks from below the range that the
// kernel gives to outgoing connections, where none can snatch the port in the meantime.
func FreePort(ctx context.Context, preferred int, taken ...int) (int, error) {
	var err error
	for range 100 {
		if preferred != 0 && !slices.Contains(taken, preferred) {
			err = reserve(ctx, preferred)
			if err == nil {
				return preferred, nil
			}
		}
		preferred = 12000 + rand.IntN(20000) //nolint:gosec // Any port will do.
	}
	return 0, errors.Join(errors.New("found no free port on 127.0.0.1"), err)
}

func servicePorts(ctx context.Context, options Options) (map[primitives.ServiceName]int, error) {
	ports := map[primitives.ServiceName]int{primitives.FrontendService: options.Port}
	taken := []int{options.Port, options.WebPort}
	for _, service := range []primitives.ServiceName{primitives.HistoryService, primitives.MatchingService, primitives.WorkerService} {
		port, err := FreePort(ctx, 0, taken...)
		if err != nil {
			return nil, fmt.Errorf("for Temporal's %s service: %w", service, err)
		}
		ports[service], taken = port, append(taken, port)
	}
	return ports, nil
}
