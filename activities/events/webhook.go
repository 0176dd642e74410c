package events

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
)

// sendToWebhook posts one request for each event, in order, signed as the Standard Webhooks specification says.
func sendToWebhook(ctx context.Context, sink desired.EventSink, secret string, events []protocol.Event) error {
	client := &http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig(sink)},
		// Following a redirect would turn the POST into a GET, whose success does not mean that the event arrived.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()

	key := signingKey(secret)
	for _, event := range events {
		request, err := newSignedRequest(ctx, sink.URL, key, event)
		if err != nil {
			return err
		}
		if err := post(client, request); err != nil {
			return err
		}
	}
	return nil
}

// signingKey decodes a secret in the specification's form, which is whsec_ and base64. It uses any other as it is.
func signingKey(secret string) []byte {
	encoded, hasPrefix := strings.CutPrefix(secret, "whsec_")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if !hasPrefix || err != nil {
		return []byte(secret)
	}
	return decoded
}

func newSignedRequest(ctx context.Context, url string, key []byte, event protocol.Event) (*http.Request, error) {
	body, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}

	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", event.ID, timestamp, body)
	signature := base64.StdEncoding.EncodeToString(mac.Sum(nil))

	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"User-Agent":        {"slipway/" + buildinfo.Version()},
		"Webhook-Id":        {event.ID},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + signature},
	}
	return request, nil
}

func post(client *http.Client, request *http.Request) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
