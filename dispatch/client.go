package dispatch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"sluice/dispatch/guard"
)

const quickRetryWait = 50 * time.Millisecond

// A client sends one target's requests. It repeats, once, only a request that cannot have arrived.
// Every other retry is the queue's, where it is logged and survives a crash.
type client struct {
	*pool
	http    *http.Client
	timeout time.Duration // from having a connection to the end of the answer; 0 is none
}

func newClient(p *pool, timeout time.Duration) *client {
	return &client{pool: p, http: guard.NewClient(p), timeout: timeout}
}

// do sends a request with that body, and reads the answer.
func (c *client) do(request *http.Request, body []byte, options pushOptions) answer {
	c.beginPush()
	defer c.endPush()
	ctx, cancel := context.WithCancelCause(request.Context())
	defer cancel(nil)

	x := &exchange{timeout: c.timeout, cancel: cancel, body: body, size: len(body), onSent: options.onSent}
	retrying := &retryablehttp.Client{
		HTTPClient: c.http, CheckRetry: x.shouldRetry, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		RetryMax: 1, RetryWaitMin: quickRetryWait, RetryWaitMax: quickRetryWait, Backoff: retryablehttp.DefaultBackoff,
	}
	var a answer
	response, err := retrying.Do(x.prepare(ctx, request))
	if err == nil {
		if response.StatusCode/100 == 2 {
			x.awaitUpload()
		}
		a = readAnswer(response, options.result.keeper(ctx, x, response))
		_ = response.Body.Close() // all that matters has been read
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		a.err = failure.Err // without the URL, which may be a secret
	} else {
		a.err = err
	}
	if a.err != nil && ctx.Err() != nil {
		a.err = context.Cause(ctx)
	}
	a.written = x.end() || a.written
	return a
}
