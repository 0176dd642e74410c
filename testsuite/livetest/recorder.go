package livetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The clients that a transcript tells apart.
const (
	slipwayClient = "slipway"
	samplerClient = "sampler"
	probeClient   = "probe"
)

// Config says which API a Recorder talks to, and where it writes.
type Config struct {
	Endpoint string
	Token    string
	// Path is the transcript's file. Each entry is written at once, so a test that is killed still leaves one.
	Path string
	// Interval is the pause between the readings of Sample, and between the attempts of Probe.
	Interval time.Duration
}

// Recorder passes requests on to the API, and writes them and their replies to a transcript, without secrets.
type Recorder struct {
	config   Config
	endpoint *url.URL

	mutex sync.Mutex
	file  *os.File
	err   error
	// running holds the actions that were running when they were last seen.
	running map[int64]schema.Action
}

// NewRecorder creates the transcript, or empties it.
func NewRecorder(config Config) (*Recorder, error) {
	endpoint, err := url.Parse(strings.TrimSuffix(config.Endpoint, "/"))
	if err != nil {
		return nil, err
	}
	if config.Token == "" {
		return nil, errors.New("there is no token")
	}
	file, err := os.Create(config.Path)
	if err != nil {
		return nil, err
	}
	return &Recorder{config: config, endpoint: endpoint, file: file, running: map[int64]schema.Action{}}, nil
}

// Close closes the transcript, and returns any error in writing it.
func (r *Recorder) Close() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return errors.Join(r.err, r.file.Close())
}

// Proxy returns the handler that Slipway must use as its endpoint. It adds no token of its own.
func (r *Recorder) Proxy() http.Handler {
	return &httputil.ReverseProxy{
		Transport: transport{recorder: r, client: slipwayClient},
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(r.endpoint)
			// Without this header, the transport asks for compression itself, and undoes it.
			request.Out.Header.Del("Accept-Encoding")
		},
	}
}

// api returns a client that never retries, so that its caller sees every refusal.
func (r *Recorder) api(client string) *hcloud.Client {
	return hcloud.NewClient(
		hcloud.WithEndpoint(r.endpoint.String()),
		hcloud.WithToken(r.config.Token),
		hcloud.WithHTTPClient(&http.Client{Transport: transport{recorder: r, client: client}, Timeout: time.Minute}),
		hcloud.WithRetryOpts(hcloud.RetryOpts{}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(2 * r.config.Interval)}),
	)
}

func (r *Recorder) record(entry Entry) {
	actions := entry.decodeReply().Actions
	r.mutex.Lock()
	defer r.mutex.Unlock()
	entry.Ended = time.Now()
	if err := json.NewEncoder(r.file).Encode(entry); err != nil {
		r.err = err
	}
	for _, action := range actions {
		if action.Status == string(hcloud.ActionStatusRunning) {
			r.running[action.ID] = action
		} else {
			delete(r.running, action.ID)
		}
	}
}

func (r *Recorder) runningActions() map[int64]schema.Action {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.running)
}

// transport records the requests of one client. It never records a header that a client sends.
type transport struct {
	recorder *Recorder
	client   string
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	token := t.recorder.config.Token
	request = request.Clone(request.Context())
	body, err := buffer(&request.Body)
	if err != nil {
		return nil, err
	}
	entry := Entry{
		Began:   time.Now(),
		Client:  t.client,
		Call:    request.Method + " " + strings.TrimPrefix(request.URL.Path, t.recorder.endpoint.Path),
		Query:   redactText(request.URL.RawQuery, token),
		Request: redact(body, token),
	}
	defer func() { t.recorder.record(entry) }()

	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err = buffer(&response.Body)
	if err != nil {
		return nil, err
	}
	entry.Status = response.StatusCode
	entry.RemainingRequests = response.Header.Get("RateLimit-Remaining")
	entry.Reply = redact(body, token)
	return response, nil
}

// buffer reads a body, and replaces it with one that can be read again.
func buffer(body *io.ReadCloser) ([]byte, error) {
	if *body == nil || *body == http.NoBody {
		return nil, nil
	}
	content, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(content))
	return content, err
}
