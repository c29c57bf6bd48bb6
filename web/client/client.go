// Package client calls a running gateway. It is what the command line is built on.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/queue"
)

// answerTimeout is how long a gateway may take to begin its answer.
const answerTimeout = 2 * time.Minute

// Config sets up a [Client].
type Config struct {
	URL, Token string
	// Direct ignores the proxy variables.
	Direct bool
}

// A Client calls one gateway.
type Client struct {
	url, token string
	http       *http.Client
}

// New gives a client, which connects when it is first used.
func New(cfg Config) *Client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: answerTimeout, IdleConnTimeout: time.Minute,
	}
	if cfg.Direct {
		transport.Proxy = nil
	}
	return &Client{url: strings.TrimRight(cfg.URL, "/"), token: cfg.Token, http: &http.Client{
		Transport: transport,
		// A redirect would turn a POST into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Path joins segments into a path, so that a name may hold any character.
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

// Do makes one call. A body of type []byte is sent as it is, and any other as JSON.
// The answer is decoded into reply, unless that is nil.
func (c *Client) Do(ctx context.Context, method, path string, body, reply any) (err error) {
	text, isRaw := body.([]byte)
	if !isRaw && body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	stream, err := c.open(ctx, method, path, text)
	if err != nil {
		return err
	}
	defer stream.Close()
	if text, err = io.ReadAll(stream); err != nil {
		return err
	}
	if reply != nil && json.Unmarshal(text, reply, queue.Lenient) != nil {
		return fmt.Errorf("%s does not answer as Sluice does: %.200q", c.url, text)
	}
	return nil
}

// open makes one call and gives the answer's body, which the caller closes.
func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return answer{response.Body, c}, nil
}

// An answer tells a broken connection from the errors of whoever reads it.
type answer struct {
	io.ReadCloser
	client *Client
}

func (a answer) Read(p []byte) (int, error) {
	n, err := a.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = a.client.unreachable(err)
	}
	return n, err
}
