package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"sluice/webhooks/source"
)

type testSourceCommand struct {
	sourceArgs
	File string `arg:"" optional:"" default:"-" help:"The sample's body. Without it, standard input is read."`

	Header []string `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header of the sample; repeatable."`
	Query  string   `placeholder:"'A=1&B=2'" help:"The sample's query."`
	Method string   `help:"The sample's method. By default POST."`
	Path   string   `help:"What the provider adds to the source's URL, such as /messages."`

	clientFlags
}

type sampleBody struct {
	Method     string            `json:"method"`
	Path       string            `json:"path"`
	Query      string            `json:"query"`
	Headers    map[string]string `json:"headers"`
	Body       string            `json:"body,omitzero"`
	BodyBase64 []byte            `json:"bodyBase64,omitzero"`
}

func (c *testSourceCommand) Run(ctx context.Context) error {
	headers, err := parseHeaders(c.Header)
	if err != nil {
		return err
	}
	return c.withSession(ctx, func(s session) error {
		body, err := c.readBody(ctx)
		if err != nil {
			return err
		}
		sample := sampleBody{Method: c.Method, Path: c.Path, Query: c.Query, Headers: headers}
		if utf8.Valid(body) {
			sample.Body = string(body)
		} else {
			sample.BodyBase64 = body
		}
		var result answer[source.Preview]
		if err := s.Do(ctx, http.MethodPost, c.path()+"/test", sample, &result); err != nil {
			return err
		}
		if s.json {
			err = printJSON(result.text)
		} else {
			err = printPreview(&result.value)
		}
		outcome := result.value.Outcome
		if err == nil && (outcome == source.Failed || outcome == source.Refused) {
			err = exitWith(exitFailed, "the source would not take the sample: its outcome is %s", outcome)
		}
		return err
	})
}

func (c *testSourceCommand) readBody(ctx context.Context) ([]byte, error) {
	if c.File != "-" {
		body, err := os.ReadFile(c.File)
		if err != nil {
			return nil, exitWith(exitBadInput, "%v", err)
		}
		return body, nil
	}
	if IsTerminal(os.Stdin) {
		remark("Paste the sample's body, and end it with Ctrl-D.")
	}
	return io.ReadAll(interruptible(ctx, os.Stdin))
}

func printPreview(p *source.Preview) error {
	summary := "Outcome: " + string(p.Outcome)
	if p.Total > 1 {
		summary += fmt.Sprintf(", in %d members", p.Total)
	}
	if p.Reason != "" && p.Outcome != source.Failed { // a failure is in its member's row
		summary += ", since " + p.Reason
	}
	if err := say(os.Stdout, "%s", summary); err != nil {
		return err
	}
	t := newTable()
	if len(p.Members) > 0 {
		t.row("MEMBER", "OUTCOME", "QUEUES", "ID", "KEY", "GROUP", "PRIORITY", "ERROR")
	}
	for i, m := range p.Members {
		queues := m.Queues
		for _, name := range m.DeadIn {
			queues = append(queues, name+" (dead)")
		}
		t.row(i+1, m.Outcome, cmp.Or(strings.Join(queues, ","), "-"), cmp.Or(m.ID, "-"), cmp.Or(m.Key, "-"),
			cmp.Or(m.Group, "-"), *cmp.Or(m.Priority, new(int)), cmp.Or(m.Error, "-"))
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if p.Total > len(p.Members) {
		remark("These are the first %d.", len(p.Members))
	}
	if p.Warning != "" {
		remark("Warning: %s.", p.Warning)
	}
	return nil
}
