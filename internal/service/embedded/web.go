package embedded

import (
	"context"
	"crypto/subtle"
	"errors"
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

// startWeb serves Temporal Web below a secret path. A cookie would not do: browsers send one to every port of a host, and so to other users' servers.
func startWeb(ctx context.Context, options Options) error {
	listener, err := listen.Endpoint{Address: loopback(options.WebPort)}.Listen(ctx)
	if err != nil {
		return fmt.Errorf("starting Temporal Web: %w", err)
	}
	// Most servers end without anyone having looked.
	web := sync.OnceValues(func() (http.Handler, error) { return newWeb(options) })
	listen.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Referrer-Policy", "no-referrer")
		first, _, deeper := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if subtle.ConstantTimeCompare([]byte(first), []byte(options.WebSecret)) != 1 {
			http.Error(w, "This is private. Its owner gets a link from: slipway server status", http.StatusUnauthorized)
		} else if handler, err := web(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else if !deeper {
			http.Redirect(w, r, "/"+options.WebSecret+"/", http.StatusFound)
		} else {
			handler.ServeHTTP(w, r)
		}
	}), slog.New(slog.NewTextHandler(options.Log, nil)))
	return nil
}

// newWeb has the routes of Temporal's own server for it, which cannot be had without an open port.
func newWeb(options Options) (http.Handler, error) {
	root, certificate := "/"+options.WebSecret, options.Certificate
	config, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: loopback(options.Port), DefaultNamespace: options.Namespace, PublicPath: root, EnableUI: true, DisableNewsFetch: true,
		TLS: uiconfig.TLS{CaFile: certificate, CertFile: certificate, KeyFile: certificate, EnableHostVerification: true, ServerName: "localhost"},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err == nil {
		assets, err = fs.Sub(assets, "local")
	}
	if err != nil {
		return nil, err
	}
	web := echo.New()
	web.Pre(route.PublicPath(root))
	web.Use(middleware.Recover(), middleware.Secure())
	route.SetRenderRoute(web, root)
	return web, errors.Join(route.SetAPIRoutes(web, config, nil), route.SetUIRoutes(web, root, assets))
}
