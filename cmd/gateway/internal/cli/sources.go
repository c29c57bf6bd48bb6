package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sluice/web/client"
	"sluice/webhooks/provider"
	"sluice/webhooks/source"
)

type sourceCommands struct {
	Add    addSourceCommand    `cmd:"" help:"Make a URL that takes a provider's webhooks into a queue."`
	List   listSourcesCommand  `cmd:"" help:"List the sources, with their counts."`
	Show   showSourceCommand   `cmd:"" help:"Show a source, with its latest failures and any verification token."`
	Test   testSourceCommand   `cmd:"" help:"Say what would become of a sample request. It stores nothing."`
	Secret sourceSecretCommand `cmd:"" help:"Change a source's secret, and nothing else."`
	Remove removeSourceCommand `cmd:"" help:"Remove a source. Its URL stops working; its queues and messages stay."`
}

type sourceSummary struct {
	Name              string `json:"name"`
	URL               string `json:"url"`
	VerificationToken string `json:"verificationToken"`
	source.Settings
	source.Activity
}

func (s *sourceSummary) scheme() string {
	if s.Verify == nil {
		return ""
	}
	return s.Verify.Scheme
}

type sourceArgs struct {
	Name string `arg:"" help:"The source's name."`
}

func (a *sourceArgs) path() string { return client.Path("sources", a.Name) }

type listSourcesCommand struct{ clientFlags }

func (c *listSourcesCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var reply struct {
			Sources []answer[sourceSummary] `json:"sources"`
		}
		if err := s.get(ctx, "/sources", &reply); err != nil {
			return err
		}
		if len(reply.Sources) == 0 && !s.json {
			remark(`There are no sources. "gateway source add" makes one.`)
		}
		heading := []any{"SOURCE", "PROVIDER", "QUEUES", "ACCEPTED", "DUPLICATE", "FILTERED", "FAILED", "REFUSED"}
		return newList(s, func(src *sourceSummary) []any {
			var queues []string
			for _, route := range src.Routes {
				queues = append(queues, route.Queue)
			}
			n := src.Counts
			return []any{
				src.Name, cmp.Or(src.scheme(), "-"), strings.Join(queues, ","),
				n.Accepted, n.Duplicate, n.Filtered, n.Failed, n.Refused,
			}
		}, heading...).print(reply.Sources)
	})
}

type showSourceCommand struct {
	sourceArgs
	clientFlags
}

func (c *showSourceCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var src answer[sourceSummary]
		if err := s.get(ctx, c.path(), &src); err != nil {
			return err
		}
		if s.json {
			return printJSON(src.text)
		}
		t := newTable()
		src.value.describeSettings(t)
		src.value.describeActivity(t)
		return t.Flush()
	})
}

func (s *sourceSummary) describeSettings(t table) {
	preset := provider.PresetOf(s.scheme())
	t.row("Source", s.Name)
	t.row("  url", s.URL)
	t.rowIfAny("  provider", cmp.Or(preset.Name, s.scheme()))
	t.rowIfAny("  where to paste", preset.Where)
	for _, route := range s.Routes {
		t.row("  route", strings.TrimSuffix("to "+route.Queue+" when "+route.When, " when "))
	}
	t.rowIfAny("  split", s.Split)
	t.rowIfAny("  id", s.ID)
	t.rowIfAny("  key", s.Key)
	t.rowIfAny("  group", s.Group)
	t.rowIfAny("  priority", s.Priority)
	if s.DedupeMs != nil {
		t.row("  dedupe", time.Duration(*s.DedupeMs)*time.Millisecond)
	}
	if s.Handshake != nil {
		t.row("  handshake", "when "+s.Handshake.When)
	}
	if s.Reply.IsResult() {
		wait := milliseconds(*cmp.Or(s.WaitMs, new(int64(source.DefaultWaitMs))))
		t.row("  reply", "the message's result, if it comes within "+wait.String())
	} else if s.Reply != nil {
		t.row("  reply", strings.TrimSpace(statusAndText(cmp.Or(s.Reply.Status, http.StatusOK), s.Reply.Body)))
	}
	if s.VerificationToken != "" {
		t.row("Verification token", s.VerificationToken)
		if s.Handshake == nil || s.Handshake.VerificationToken == "" {
			t.row("", "Paste it at "+preset.Name+" to verify the URL.")
		}
		t.row("", fmt.Sprintf(`"gateway source secret %s" saves it as the secret.`, s.Name))
	}
}

func (s *sourceSummary) describeActivity(t table) {
	n := s.Counts
	t.row("Requests", fmt.Sprintf("%d accepted, %d duplicate, %d filtered, %d failed, %d refused",
		n.Accepted, n.Duplicate, n.Filtered, n.Failed, n.Refused))
	if s.LastAt != 0 {
		t.row("  last", formatTime(s.LastAt))
	}
	if s.LastMissingIDAt != 0 && s.ID != "" {
		t.row("  no id", formatTime(s.LastMissingIDAt)+": the id gave nothing, so a repeat would be stored again")
	}
	for _, sample := range s.LastFailed {
		t.row("  failed", formatTime(sample.At)+": "+sample.Reason)
	}
	if len(s.LastFailed) > 0 {
		t.row("", `What failed was stored dead; "gateway messages QUEUE --state dead" lists it.`)
	}
	for _, sample := range s.LastRefused {
		t.row("  refused", formatTime(sample.At)+": "+sample.Reason)
	}
}

type sourceSecretCommand struct {
	sourceArgs
	sourceSecretFlags
	clientFlags
}

func (c *sourceSecretCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var src answer[sourceSummary]
		if err := s.get(ctx, c.path(), &src); err != nil {
			return err
		}
		if src.value.Verify == nil {
			return exitWith(exitConflict, "source %q has no provider, and so no secret", c.Name)
		}
		secret, err := c.read(ctx, provider.PresetOf(src.value.scheme()))
		if err != nil {
			return err
		}
		if strings.TrimSpace(secret) == "" {
			return exitWith(exitBadInput, "give the new secret on standard input, or with --secret-file")
		}
		patch := map[string]any{"verify": map[string]string{"secret": secret}}
		if err := s.Do(ctx, http.MethodPatch, c.path(), patch, &src); err != nil {
			return err
		}
		return s.report(src.text, "Changed the secret of source %q.", c.Name)
	})
}

type removeSourceCommand struct {
	sourceArgs
	clientFlags
}

func (c *removeSourceCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error { return s.remove(ctx, c.path(), "source", c.Name) })
}
