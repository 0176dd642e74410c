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

const loopbackIP = "127.0.0.1"

// Temporal takes port numbers and not listeners, so a port is unbound between being chosen and being used. Random
// ports come from below the kernel's ephemeral range, where no outgoing connection can take one in the meantime.
const (
	firstRandomPort = 12000
	randomPortCount = 20000
	maxPortAttempts = 100
)

// reservationTime is long enough for a starting server to bind the ports that it has chosen.
const reservationTime = time.Minute

// servicePorts has the gRPC port of each of Temporal's services.
type servicePorts map[primitives.ServiceName]int

func loopbackAddress(port int) string {
	return net.JoinHostPort(loopbackIP, strconv.Itoa(port))
}

// CheckPort returns an error if nothing can listen on this loopback port.
func CheckPort(ctx context.Context, port int) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopbackAddress(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

// FreePort reserves a loopback port that is not among the taken ones. That is the preferred port if it is free, and
// otherwise a random one. A preferred port of zero means that any will do.
func FreePort(ctx context.Context, preferred int, taken ...int) (int, error) {
	var lastErr error
	candidate := preferred
	for range maxPortAttempts {
		if candidate != 0 && !slices.Contains(taken, candidate) {
			lastErr = reservePort(ctx, candidate)
			if lastErr == nil {
				return candidate, nil
			}
		}
		candidate = firstRandomPort + rand.IntN(randomPortCount) //nolint:gosec // The port is no secret.
	}
	return 0, errors.Join(errors.New("found no free port on 127.0.0.1"), lastErr)
}

// reservePort keeps other Slipway servers that are starting from choosing the same free TCP port. It binds the UDP
// port of the same number, which serves as a lock.
func reservePort(ctx context.Context, port int) error {
	lock, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopbackAddress(port))
	if err != nil {
		return err
	}
	if err := CheckPort(ctx, port); err != nil {
		return errors.Join(err, lock.Close())
	}
	time.AfterFunc(reservationTime, func() { _ = lock.Close() })
	return nil
}

func chooseServicePorts(ctx context.Context, options Options) (servicePorts, error) {
	ports := servicePorts{primitives.FrontendService: options.Port}
	taken := []int{options.Port, options.WebPort}
	internalServices := []primitives.ServiceName{
		primitives.HistoryService,
		primitives.MatchingService,
		primitives.WorkerService,
	}
	for _, service := range internalServices {
		port, err := FreePort(ctx, 0, taken...)
		if err != nil {
			return nil, fmt.Errorf("for Temporal's %s service: %w", service, err)
		}
		ports[service] = port
		taken = append(taken, port)
	}
	return ports, nil
}
