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

// post sends one request for each event, signed as the Standard Webhooks specification has it.
func post(ctx context.Context, sink desired.EventSink, secret string, events []protocol.Event) error {
	key := []byte(secret)
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	if standard {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil {
			key = decoded
		}
	}
	client := &http.Client{
		Timeout: timeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust(sink)},
		// A redirect would turn the POST into a GET, whose success says nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	for _, event := range events {
		if err := postOne(ctx, client, sink.URL, key, event); err != nil {
			return err
		}
	}
	return nil
}

func postOne(ctx context.Context, client *http.Client, url string, key []byte, event protocol.Event) error {
	body, _ := json.Marshal(event) // Plain data always encodes.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	now, signature := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "%s.%s.%s", event.ID, now, body)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"slipway/" + buildinfo.Version()}, "Webhook-Id": {event.ID}, "Webhook-Timestamp": {now},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
