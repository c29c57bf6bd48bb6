package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"sluice/web/client"
)

type configureCommand struct {
	Queue string `arg:"" help:"The queue's name. It is declared if needed."`

	Limit       []string      `xor:"limits" placeholder:"NAME" help:"All the limits that it is to be under."`
	NoLimits    bool          `xor:"limits" help:"Take it out of all its limits."`
	ExpireAfter *milliseconds `placeholder:"DURATION" help:"The longest that a new message may wait; 0 is for ever."`

	clientFlags
}

// patch has only what was given.
func (c *configureCommand) patch() map[string]any {
	patch := map[string]any{}
	if len(c.Limit) > 0 || c.NoLimits {
		var names []string
		for _, name := range c.Limit {
			names = append(names, strings.TrimSpace(name))
		}
		patch["limits"] = names
	}
	if c.ExpireAfter != nil {
		patch["expireAfterMs"] = *c.ExpireAfter
	}
	return patch
}

func (c *configureCommand) Validate() error {
	if len(c.patch()) == 0 {
		return errors.New("give --limit, --no-limits or --expire-after")
	}
	return nil
}

func (c *configureCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		path := client.Path("queues", c.Queue)
		existed, err := s.exists(ctx, path)
		if err != nil {
			return err
		}
		var changed answer[struct{}]
		if err := s.Do(ctx, http.MethodPatch, path, c.patch(), &changed); err != nil {
			return err
		}
		if !existed { // its name may have been mistyped
			return s.report(changed.text, "Declared queue %q, which is new.", c.Queue)
		}
		return s.report(changed.text, "Changed queue %q.", c.Queue)
	})
}
