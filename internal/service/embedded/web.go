package embedded

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/slipway/slipway/internal/service/listen"
)

func startWeb(ctx context.Context, options Options) error {
	endpoint := listen.Endpoint{Address: loopbackAddress(options.WebPort)}
	listener, err := endpoint.Listen(ctx)
	if err != nil {
		return fmt.Errorf("starting Temporal Web: %w", err)
	}

	handler := secretPathHandler{
		secret: options.WebSecret,
		// Nobody opens Temporal Web during most servers' lives, so it is built on first use.
		web: sync.OnceValues(func() (http.Handler, error) { return newWebHandler(options) }),
	}
	listen.Serve(listener, handler, slog.New(slog.NewTextHandler(options.Log, nil)))
	return nil
}

// secretPathHandler serves Temporal Web only below a secret path. A cookie would not be safe, since browsers send a
// cookie to every port of a host, and so to the servers of other users of this machine.
type secretPathHandler struct {
	secret string
	web    func() (http.Handler, error)
}

func (h secretPathHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Referrer-Policy", "no-referrer") // The referrer would contain the secret.

	firstSegment, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if subtle.ConstantTimeCompare([]byte(firstSegment), []byte(h.secret)) != 1 {
		http.Error(w, "This is private. Its owner gets a link from: slipway server status", http.StatusUnauthorized)
		return
	}
	web, err := h.web()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if !hasSlash {
		http.Redirect(w, r, "/"+h.secret+"/", http.StatusFound)
		return
	}
	web.ServeHTTP(w, r)
}

// newWebHandler sets up the same routes as Temporal's own UI server, which offers no handler without a port of its own.
func newWebHandler(options Options) (http.Handler, error) {
	root := "/" + options.WebSecret
	config, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: loopbackAddress(options.Port),
		DefaultNamespace:    options.Namespace,
		PublicPath:          root,
		EnableUI:            true,
		DisableNewsFetch:    true,
		TLS: uiconfig.TLS{
			CaFile:                 options.Certificate,
			CertFile:               options.Certificate,
			KeyFile:                options.Certificate,
			EnableHostVerification: true,
			ServerName:             "localhost",
		},
	})
	if err != nil {
		return nil, err
	}
	allAssets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	assets, err := fs.Sub(allAssets, "local")
	if err != nil {
		return nil, err
	}

	web := echo.New()
	web.Pre(route.PublicPath(root))
	web.Use(middleware.Recover(), middleware.Secure())
	route.SetRenderRoute(web, root)
	if err := route.SetAPIRoutes(web, config, nil); err != nil {
		return nil, err
	}
	if err := route.SetUIRoutes(web, root, assets); err != nil {
		return nil, err
	}
	return web, nil
}
