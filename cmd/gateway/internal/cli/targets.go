package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"sluice/dispatch"
	"sluice/web/client"
)

type targetCommands struct {
	Add    addTargetCommand    `cmd:"" help:"Push a queue's messages to a URL."`
	Test   testTargetCommand   `cmd:"" help:"Push a test message that is stored nowhere, and explain the answer."`
	Remove removeTargetCommand `cmd:"" help:"Remove a target. Its queue and the messages stay."`
}

type targetSummary struct {
	dispatch.Settings
	Name      string `json:"name"`
	State     string `json:"state"`
	InFlight  int    `json:"inFlight"`
	LastError string `json:"lastError"`
	Advice    string `json:"advice"`
}

func (s *targetSummary) describe(t table) {
	t.row("Target", fmt.Sprintf("%s is %s, with %d of %d slots in use", s.Name, s.State, s.InFlight, s.Concurrency))
	t.row("  url", s.URL)
	if s.LastError != "" {
		t.row("  error", s.LastError)
	}
	if s.Advice != "" {
		t.row("  advice", s.Advice)
	}
}

type targetArgs struct {
	Queue string `arg:"" help:"The queue's name."`
	Name  string `arg:"" help:"The target's name."`
}

func (a *targetArgs) path() string { return client.Path("queues", a.Queue, "targets", a.Name) }

type addTargetCommand struct {
	targetArgs
	Address string `arg:"" name:"target-url" help:"Where to push."`

	Concurrency *int `short:"c" placeholder:"N" help:"How many messages it may run at once. By default 1."`

	Ack string `placeholder:"MODE" help:"What settles a message: success (default), finished, later or immediately."`

	Format  string        `help:"envelope (the default) or raw."`
	Method  string        `help:"POST (the default), PUT or PATCH."`
	Header  []string      `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header to send; repeatable."`
	Timeout *milliseconds `placeholder:"DURATION" help:"How long to wait for the answer, such as 30s."`
	Lease   *milliseconds `placeholder:"DURATION" help:"How long to wait for a later ack."`
	Replace bool          `help:"Replace a target that has this name. It keeps only its secret."`

	clientFlags
}

func (c *addTargetCommand) Run(ctx context.Context) error {
	body := struct {
		URL         string            `json:"url"`
		Concurrency *int              `json:"concurrency,omitzero"`
		Ack         string            `json:"ack,omitzero"`
		Format      string            `json:"format,omitzero"`
		Method      string            `json:"method,omitzero"`
		Headers     map[string]string `json:"headers"`
		TimeoutMs   *int64            `json:"timeoutMs,omitzero"`
		LeaseMs     *int64            `json:"leaseMs,omitzero"`
	}{c.Address, c.Concurrency, c.Ack, c.Format, c.Method, map[string]string{}, (*int64)(c.Timeout), (*int64)(c.Lease)}
	for _, header := range c.Header {
		name, value, ok := strings.Cut(header, ":")
		if _, repeated := body.Headers[strings.TrimSpace(name)]; !ok || repeated {
			return exitWith(exitUsage, "give each --header once, as 'Name: value'")
		}
		body.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}

	return c.withSession(ctx, func(s session) error {
		if err := s.get(ctx, c.path(), nil); err == nil && !c.Replace {
			return exitWith(exitConflict, "queue %q has a target %q already; choose another name, or give --replace",
				c.Queue, c.Name)
		} else if err != nil && client.StatusOf(err) != http.StatusNotFound {
			return err
		}
		var saved answer[targetSummary]
		if err := s.Do(ctx, http.MethodPut, c.path(), body, &saved); err != nil {
			return err
		}
		secret := ""
		if saved.value.Secret != "" {
			secret = " Its signing secret is shown only now: " + saved.value.Secret
		}
		return s.report(saved.text, "Queue %q now pushes to %q, %d at a time.%s",
			c.Queue, c.Name, saved.value.Concurrency, secret)
	})
}

type testTargetCommand struct {
	targetArgs
	clientFlags
}

func (c *testTargetCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var result answer[dispatch.Trial]
		if err := s.Do(ctx, http.MethodPost, c.path()+"/test", nil, &result); err != nil {
			return err
		}
		trial := &result.value
		err := s.report(result.text, "%s in %d ms. %s",
			strings.TrimSpace(statusAndText(trial.Status, trial.Response)), trial.DurationMs, trial.Explanation)
		if err == nil && trial.Verdict != "ack" && trial.Verdict != "later" {
			err = exitWith(exitFailed, "the target did not take the test: its verdict is %s", trial.Verdict)
		}
		return err
	})
}

// statusAndText gives a receiver's answer, which has no status if it never came.
func statusAndText(status int, text string) string {
	if status == 0 {
		return text
	}
	return fmt.Sprint(status, " ", text)
}

type removeTargetCommand struct {
	targetArgs
	clientFlags
}

func (c *removeTargetCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		if err := s.Do(ctx, http.MethodDelete, c.path(), nil, nil); err != nil {
			return err
		}
		return s.report(map[string]string{"queue": c.Queue, "removed": c.Name}, "Removed target %q from queue %q.",
			c.Name, c.Queue)
	})
}
