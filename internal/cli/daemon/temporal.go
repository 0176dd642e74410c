package daemon

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/embedded"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

// startTemporal implements session.StartTemporal.
func startTemporal(
	ctx context.Context, dir statedir.Dir, wanted, previous statedir.Endpoint, logFile io.Writer,
) (statedir.Endpoint, error) {
	endpoint := wanted
	endpoint.WebSecret = strings.ToLower(rand.Text())

	var err error
	endpoint.Port, err = choosePort(ctx, wanted.Port, previous.Port, wanted.WebPort)
	if err != nil {
		return endpoint, err
	}
	endpoint.WebPort, err = choosePort(ctx, wanted.WebPort, previous.WebPort, endpoint.Port)
	if err != nil {
		return endpoint, err
	}
	certificate, err := dir.Certificate()
	if err != nil {
		return endpoint, err
	}

	return endpoint, embedded.Start(ctx, embedded.Options{
		Database:         dir.DatabasePath(),
		Namespace:        session.DefaultNamespace,
		SearchAttributes: protocol.SearchAttributes(),
		Port:             endpoint.Port,
		Certificate:      certificate.Path,
		WebPort:          endpoint.WebPort,
		WebSecret:        endpoint.WebSecret,
		Log:              logFile,
	})
}

// choosePort returns the wanted port, which must be free. If that is zero, it returns a free port other than the
// reserved one, and prefers the previous one.
func choosePort(ctx context.Context, wanted, previous, reserved int) (int, error) {
	if wanted == 0 {
		return embedded.FreePort(ctx, previous, reserved)
	}
	if err := embedded.CheckPort(ctx, wanted); err != nil {
		return 0, fmt.Errorf("%w; choose another port", err)
	}
	return wanted, nil
}
