package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/client"
	"sluice/webhooks"
)

type publishCommand struct {
	Queue string  `arg:"" help:"The queue's name. It is declared if needed."`
	Data  *string `arg:"" optional:"" help:"The message, as JSON. Without it and --file, standard input is one."`

	File     string `short:"f" xor:"id" placeholder:"PATH" help:"Publish each line of JSON; - is standard input."`
	Bodies   bool   `xor:"text,key,delay,at,upsert,skip" help:"The input is publish bodies, with their own options."`
	FromLine int    `placeholder:"N" help:"Start at this line of the file."`
	Text     bool   `xor:"text" help:"The input is plain text, to be sent as a JSON string."`

	ID           string        `xor:"id" help:"The message's id. By default one is generated."`
	Key          string        `xor:"key" help:"Messages with the same key run one at a time, in order."`
	Delay        *milliseconds `xor:"delay,when" placeholder:"DURATION" help:"Wait first, such as 90s, 2h or 3d."`
	At           string        `xor:"at,when" placeholder:"TIME" help:"Wait until then: RFC 3339, or epoch ms."`
	Upsert       bool          `xor:"upsert" help:"Replace a waiting or dead message that has the id."`
	SkipExisting bool          `xor:"skip" help:"Succeed, and change nothing, if the id is there already."`

	optionFlags
	ExpiresAt string `placeholder:"TIME" help:"The latest that it may begin: RFC 3339, or epoch ms."`

	Job      string `placeholder:"ID" help:"Count it in this job, which reports once to --then."`
	JobTotal int    `placeholder:"N" help:"How many messages the job has. By default, as many as --file has."`

	Wait *milliseconds `placeholder:"DURATION" help:"Wait up to this long for its result, and print that."`

	clientFlags
}

func (c *publishCommand) Validate() error {
	switch {
	case c.Data != nil && c.File != "":
		return errors.New("give either a message or --file, not both")
	case c.FromLine != 0 && c.File == "":
		return errors.New("--from-line needs --file")
	case c.Bodies && c.ID != "":
		return errors.New("with --bodies, the id goes in the body")
	case c.Bodies && (c.optionFlags != optionFlags{} || c.ExpiresAt != "" || c.Job != ""):
		return errors.New("with --bodies, a message's options go in its body")
	case c.Wait != nil && c.File != "":
		return errors.New("--wait is for one message; give a file --keep-result, or make it a --job")
	case c.Job == "" && c.JobTotal != 0:
		return errors.New("--job-total needs --job")
	case c.Job != "" && c.Then == "":
		return errors.New("--job needs --then, the queue that gets its report")
	case c.Job != "" && c.JobTotal == 0 && c.File == "":
		return errors.New("--job needs --job-total, or a --file whose lines are counted")
	}
	return nil
}

// envelope gives the start of a publish body, which lacks only its data and a brace.
func (c *publishCommand) envelope(jobTotal int) ([]byte, error) {
	fields := struct {
		ID             string `json:"id,omitzero"`
		Key            string `json:"key,omitzero"`
		DelayMs        *int64 `json:"delayMs,omitzero"`
		RunAt          string `json:"runAt,omitzero"`
		Upsert         bool   `json:"upsert,omitzero"`
		OnConflict     string `json:"onConflict,omitzero"`
		IdempotencyKey string `json:"idempotencyKey,omitzero"`
		optionFlags
		ExpiresAt string      `json:"expiresAt,omitzero"`
		Job       *membership `json:"job,omitzero"`
		Data      int         `json:"data"`
	}{
		ID: c.ID, Key: c.Key, DelayMs: (*int64)(c.Delay), RunAt: c.At, Upsert: c.Upsert,
		optionFlags: c.optionFlags, ExpiresAt: c.ExpiresAt,
	}
	if c.Job != "" {
		fields.Job = &membership{c.Job, jobTotal}
	}
	if c.Wait != nil {
		fields.IdempotencyKey = queue.NewID() // so that a wait which is cut off can begin again
	}
	if c.SkipExisting {
		fields.OnConflict = "skip"
	}
	text, err := json.Marshal(fields)
	if err == nil {
		err = checkBody(text)
	}
	if err != nil {
		return nil, exitWith(exitBadInput, "%v", err)
	}
	return bytes.TrimSuffix(text, []byte("0}")), nil
}

// body gives the request for one message. JSON goes in byte for byte.
func (c *publishCommand) body(envelope, text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8; save it so")
	}
	if c.Text {
		return append(webhooks.AppendString(slices.Clone(envelope), string(text)), '}'), nil
	}
	text = bytes.TrimSpace(text)
	if !jsontext.Value(text).IsValid(queue.Lenient) {
		return nil, notJSON(text)
	}
	if c.Bodies {
		return slices.Clone(text), checkBody(text)
	}
	return slices.Concat(envelope, text, []byte("}")), nil
}

// checkBody finds what the gateway would refuse in any queue.
func checkBody(text []byte) error {
	draft, err := api.ParseDraft(text)
	return cmp.Or(err, draft.CheckOptions())
}

func notJSON(text []byte) error {
	cause := json.Unmarshal(text, new(jsontext.Value), queue.Lenient)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](cause); ok {
		cause = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset+1)
	}
	return fmt.Errorf("it is not one JSON value: %w", cause)
}

func (c *publishCommand) Run(ctx context.Context) error {
	envelope, err := c.envelope(cmp.Or(c.JobTotal, 1)) // until a file has been counted
	if err != nil {
		return err
	}
	return c.withSession(ctx, func(s session) error {
		if c.File != "" {
			return c.publishFile(ctx, s, envelope)
		}
		return c.publishOne(ctx, s, envelope)
	})
}

func (c *publishCommand) publishOne(ctx context.Context, s session, envelope []byte) (err error) {
	var text []byte
	if c.Data != nil && *c.Data != "-" {
		text = []byte(*c.Data)
	} else if c.Data == nil && IsTerminal(os.Stdin) {
		return exitWith(exitUsage, "give the message as an argument, on standard input, or with --file")
	} else if text, err = readStdin(ctx); err != nil {
		return err
	} else if len(text) > client.MaxLineBytes {
		return exitWith(exitBadInput,
			"standard input is over the limit of %d bytes; for one message on each line, give --file -",
			client.MaxLineBytes)
	}
	body, err := c.body(envelope, text)
	if err != nil {
		return exitWith(exitBadInput,
			"the message was not published: %v (--text sends plain text, and --file - one message for each line)", err)
	}

	if c.Wait != nil {
		return s.publishAndWait(ctx, c.Queue, body, deadlineAfter(*c.Wait))
	}
	var receipt answer[client.Result]
	if err := s.Do(ctx, http.MethodPost, client.Path("queues", c.Queue, "messages"), body, &receipt); err != nil {
		return err
	}
	did := "Published"
	if receipt.value.Skipped {
		did = "Skipped"
	} else if receipt.value.Upserted {
		did = "Replaced"
	}
	return s.report(receipt.text, "%s message %s, which is %s.", did, receipt.value.ID, receipt.value.State)
}

// readStdin reads one byte past the limit, so that the caller can tell when it was passed.
func readStdin(ctx context.Context) ([]byte, error) {
	return io.ReadAll(io.LimitReader(client.Text(interruptible(ctx, os.Stdin)), client.MaxLineBytes+1))
}
