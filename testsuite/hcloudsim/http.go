package hcloudsim

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// request is an authenticated API call. Handlers run with the cloud's lock held.
type request struct {
	*http.Request
	project *project
	body    []byte
	fault   Fault
	options *Options
}

// response is an HTTP status and a JSON body.
type response struct {
	status int
	body   []byte
}

func respond[T any](status int, body T) response {
	encoded, err := json.Marshal(body)
	if err != nil {
		return refuse("server_error", err.Error())
	}
	return response{status: status, body: encoded}
}

// refused reports whether the response is an error. Validation functions return the zero response for success.
func (r response) refused() bool { return r.status >= http.StatusBadRequest }

func noContent() response { return response{status: http.StatusNoContent} }

// field is one member of a JSON object.
type field struct {
	key   string
	value json.RawMessage
}

func fieldOf[T any](key string, value T) field { return field{key, respond(0, value).body} }

func object(status int, fields ...field) response {
	body := map[string]json.RawMessage{}
	for _, f := range fields {
		body[f.key] = f.value
	}
	return respond(status, body)
}

func (r request) id() int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

func (c *Cloud) api() handlers {
	api := handlers{
		"GET /v1/actions":      listActions,
		"GET /v1/actions/{id}": getAction,
		"GET /v1/pricing":      c.getPricing,
		"GET /v1/datacenters":  func(request) response { return refuse("deprecated_api_endpoint", "use /locations") },
		"/v1/":                 func(request) response { return notFound("endpoint") },
	}
	serveCatalogue(api, "location", locations(), func(l schema.Location) (int64, string) { return l.ID, l.Name })
	serveCatalogue(api, "server_type", c.serverTypes, func(t *serverType) (int64, string) { return t.ID, t.Name })
	for _, serve := range []func(handlers){
		c.serveServers, c.serveKeys, c.serveImages, c.serveNetworks, c.serveFirewalls, c.serveGroups, c.serveVolumes,
		c.serveFloatingIPs, c.serveBalancers, c.serveCertificates, c.serveZones,
	} {
		serve(api)
	}
	return api
}

func (c *Cloud) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for pattern, handle := range c.api() {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serveAPI(w, r, handle) })
	}
	routes.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		write(w, respond(http.StatusOK, map[string]int{"requests": len(c.Requests())}))
	})
	routes.HandleFunc("POST /faults", c.serveInject)
	routes.HandleFunc("DELETE /faults", func(w http.ResponseWriter, _ *http.Request) {
		c.ClearFaults()
		write(w, noContent())
	})
	return routes
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.routes.ServeHTTP(w, r) }

func (c *Cloud) serveAPI(w http.ResponseWriter, r *http.Request, handle func(request) response) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20))
	resp, fault := c.dispatch(w.Header(), request{Request: r, body: body, options: &c.options}, handle)
	c.recordViolations(r, body, resp)
	select {
	case <-time.After(time.Duration(fault.DelayMillis) * time.Millisecond):
	case <-r.Context().Done():
	}
	if fault.DropResponse {
		panic(http.ErrAbortHandler)
	}
	write(w, resp)
}

// dispatch logs and authenticates a request, applies the rate limit and any fault, and then calls the handler.
func (c *Cloud) dispatch(header http.Header, r request, handle func(request) response) (response, Fault) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	call := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/v1")
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	r.project = c.project(token)
	c.requests = append(c.requests, loggedRequest{call: call, groupLabels: r.groupLabels()})
	if r.project == nil {
		return refuse("unauthorized", "unable to authenticate"), Fault{}
	}

	remaining, allowed := r.project.limiter.take(time.Now())
	header.Set("RateLimit-Limit", strconv.Itoa(r.project.limiter.limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(remaining))
	header.Set("RateLimit-Reset", strconv.FormatInt(r.project.limiter.fullAt.Unix(), 10))
	if !allowed {
		return refuse("rate_limit_exceeded", "limit of requests per hour reached"), Fault{}
	}

	r.fault = c.takeFault(call, r.URL.RawQuery)
	if r.fault.Code != "" {
		if r.fault.TakeEffect {
			handle(r)
		}
		return refuse(r.fault.Code, r.fault.message()), r.fault
	}
	resp := handle(r)
	if r.Method == http.MethodPut {
		// Changed labels can change the targets. That opens no socket, so it cannot fail.
		_ = r.project.refreshBalancers()
	}
	return resp, r.fault
}

func write(w http.ResponseWriter, resp response) {
	if resp.body != nil {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(resp.status)
	_, _ = w.Write(resp.body)
}
