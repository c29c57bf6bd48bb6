package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"sluice/test/rig/child"
)

// JSON is an object in a request.
type JSON = map[string]any

// Client calls a JSON API.
//
// A path is relative to URL, unless it is a whole URL. A body that is a string
// or []byte is sent as it is, nil is no body, and anything else is marshalled.
type Client struct {
	URL    string
	Token  string      // sent as a bearer token, if not empty
	Header http.Header // sent with every request

	t    testing.TB
	http *http.Client
}

func NewClient(t testing.TB, url string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	client := &http.Client{Transport: transport, Timeout: child.Patience}
	return &Client{URL: url, Header: http.Header{}, t: t, http: client}
}

// WithToken returns a client of the same server with another token, or with none.
func (c *Client) WithToken(token string) *Client {
	other := *c
	other.Token, other.Header = token, c.Header.Clone()
	return &other
}

// In returns the same client for use inside a subtest.
func (c *Client) In(t testing.TB) *Client {
	other := c.WithToken(c.Token)
	other.t = t
	return other
}

// Try reports a failure to connect instead of failing the test, and is safe in any goroutine.
func (c *Client) Try(method, path string, body any) (Reply, error) {
	payload, err := encode(body)
	if err != nil {
		return Reply{}, err
	}
	if strings.HasPrefix(path, "/") {
		path = c.URL + path
	}
	request, err := http.NewRequest(method, path, bytes.NewReader(payload))
	if err != nil {
		return Reply{}, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	maps.Copy(request.Header, c.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: answer, t: c.t}, err
}

func encode(body any) ([]byte, error) {
	switch body := body.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(body), nil
	case []byte:
		return body, nil
	default:
		return json.Marshal(body)
	}
}

// Do returns the reply whatever its status.
func (c *Client) Do(method, path string, body any) Reply {
	c.t.Helper()
	reply, err := c.Try(method, path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	return reply
}

// Get fails the test unless the status is 2xx. So do Post, Put, Patch and Delete.
func (c *Client) Get(path string) Reply {
	c.t.Helper()
	return c.succeed(http.MethodGet, path, nil)
}

func (c *Client) Post(path string, body any) Reply {
	c.t.Helper()
	return c.succeed(http.MethodPost, path, body)
}

func (c *Client) Put(path string, body any) Reply {
	c.t.Helper()
	return c.succeed(http.MethodPut, path, body)
}

func (c *Client) Patch(path string, body any) Reply {
	c.t.Helper()
	return c.succeed(http.MethodPatch, path, body)
}

func (c *Client) Delete(path string) Reply {
	c.t.Helper()
	return c.succeed(http.MethodDelete, path, nil)
}

func (c *Client) succeed(method, path string, body any) Reply {
	c.t.Helper()
	reply := c.Do(method, path, body)
	if !reply.OK() {
		c.t.Fatalf("%s %s: %s", method, path, reply)
	}
	return reply
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	t testing.TB
}

func (r Reply) OK() bool { return r.Status/100 == 2 }

func (r Reply) String() string { return fmt.Sprintf("%d %.2000s", r.Status, r.Body) }

// As decodes a reply's body.
func As[T any](r Reply) T {
	r.t.Helper()
	var value T
	if err := json.Unmarshal(r.Body, &value); err != nil {
		r.t.Fatalf("decode %s: %v", r, err)
	}
	return value
}
