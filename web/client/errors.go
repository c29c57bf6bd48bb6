package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"sluice/queue"
)

// ErrUnreachable means that no answer came. What was asked may or may not have happened.
var ErrUnreachable = errors.New("no answer from the gateway")

// An Error is a gateway's refusal.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// StatusOf gives the HTTP status of a refusal, and 0 for any other error.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

func (c *Client) unreachable(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.url, err)
}

func (c *Client) refusal(response *http.Response) error {
	const maxRefusalBytes = 64 << 10
	var body struct {
		Error Error `json:"error"`
	}
	err := json.UnmarshalRead(io.LimitReader(response.Body, maxRefusalBytes), &body, queue.Lenient)
	if err != nil || body.Error.Message == "" {
		body.Error.Message = fmt.Sprintf(
			"%s answered %s, and not as Sluice does; check the URL and any proxy before it", c.url, response.Status)
	}
	body.Error.Status = response.StatusCode
	return &body.Error
}
