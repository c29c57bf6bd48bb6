package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/client"
)

const (
	// waitStep is the longest that one request waits, as proxies cut off a longer silence.
	waitStep = 30 * time.Second
	// waitRetry is the pause before asking again for a result that did not come in its time.
	waitRetry = 500 * time.Millisecond
)

type resultSummary struct {
	State    queue.State    `json:"state"`
	Data     jsontext.Value `json:"data"`
	Encoding string         `json:"encoding"`
	Omitted  string         `json:"omitted"`
	Reason   string         `json:"reason"`
}

// An outcome is what is known of how a message has ended.
type outcome struct {
	Result *answer[resultSummary] `json:"result"` // nil until it has
}

func deadlineAfter(wait milliseconds) time.Time {
	return time.Now().Add(time.Duration(wait) * time.Millisecond)
}

// waitQuery asks a request to wait for its share of the time that is left.
func waitQuery(deadline time.Time) string {
	left := min(max(0, time.Until(deadline)), waitStep)
	return fmt.Sprint("?waitMs=", (left + time.Millisecond - 1).Milliseconds())
}

// askUntil asks at least once, and again until the answer is final or the time is up. It lasts through a restart.
func askUntil(ctx context.Context, deadline time.Time, ask func() (isFinal bool, err error)) error {
	for warned := false; ; {
		pause := time.After(waitRetry)
		isFinal, err := ask()
		if isFinal || !time.Now().Before(deadline) || (err != nil && exitCodeOf(err) != exitTryAgain) {
			return err
		}
		if err != nil && !warned {
			remark("Still trying: %v", err)
		}
		warned = err != nil
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-pause:
		}
	}
}

func (s session) awaitResult(ctx context.Context, queueName, id string, deadline time.Time) (got outcome, err error) {
	err = askUntil(ctx, deadline, func() (bool, error) {
		err := s.get(ctx, client.Path("queues", queueName, "messages", id, "result")+waitQuery(deadline), &got)
		return got.Result != nil, err
	})
	return got, err
}

// printResult prints the whole for scripts, or the answer's data alone. It fails unless the message is done.
func (s session) printResult(id string, got outcome, whole any) (err error) {
	if s.json {
		err = printJSON(whole)
	}
	if got.Result == nil {
		return cmp.Or(err, exitWith(exitNotEnded,
			`message %s has yet to end, and stays in its queue; "gateway result --wait" waits for it`, id))
	}
	result := &got.Result.value
	if !s.json && result.Data.Kind() != 'n' {
		err = say(os.Stdout, "%s", compact(result.Data))
	}
	if !s.json && result.Encoding != "" {
		remark("The answer is not text, so it is printed in %s.", result.Encoding)
	}
	switch {
	case err != nil:
		return err
	case result.State != queue.Done:
		why := strings.TrimSuffix(string(result.State)+": "+result.Reason, ": ")
		return exitWith(exitNotDone, "message %s is %s", id, why)
	case result.Omitted != "":
		return exitWith(exitFailed, "message %s is done, but its answer was not kept: %s", id, result.Omitted)
	}
	return nil
}

type resultCommand struct {
	Queue string       `arg:"" help:"The queue's name."`
	ID    string       `arg:"" help:"The id of a message that keeps its result."`
	Wait  milliseconds `placeholder:"DURATION" help:"Wait up to this long for it to end."`

	clientFlags
}

func (c *resultCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		got, err := s.awaitResult(ctx, c.Queue, c.ID, deadlineAfter(c.Wait))
		if err != nil {
			return err
		}
		return s.printResult(c.ID, got, got)
	})
}

// A waitedReceipt is the answer to a publish that waits.
type waitedReceipt struct {
	ID string `json:"id"`
	outcome
	Others jsontext.Value `json:",embed"`
}

// publishAndWait waits in the publish itself at first, for which a key needs no right to read.
func (s session) publishAndWait(ctx context.Context, queueName string, body []byte, deadline time.Time) error {
	var r waitedReceipt
	draft, _ := api.ParseDraft(body) // it has been checked
	canRepeat := draft.IdempotencyKey != ""
	err := askUntil(ctx, deadline, func() (bool, error) {
		err := s.Do(ctx, http.MethodPost, client.Path("queues", queueName, "messages")+waitQuery(deadline), body, &r)
		return err == nil || !canRepeat, err
	})
	if canRepeat && err != nil && exitCodeOf(err) == exitTryAgain {
		return fmt.Errorf("message %s may have been stored: %w", cmp.Or(draft.ID, draft.IdempotencyKey), err)
	}
	if err != nil {
		return err
	}
	if r.Result == nil && time.Now().Before(deadline) {
		if r.outcome, err = s.awaitResult(ctx, queueName, r.ID, deadline); err != nil {
			// Its code must not invite a second publish.
			code := exitNotEnded
			if ctx.Err() != nil {
				code = exitInterrupted
			}
			return exitWith(code, "message %s was published, but the wait for its result ended: %v", r.ID, err)
		}
	}
	return s.printResult(r.ID, r.outcome, r)
}
