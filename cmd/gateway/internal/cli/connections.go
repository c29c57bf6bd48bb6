package cli

import (
	"cmp"
	"context"
	"net/http"

	"sluice/dispatch"
	"sluice/web/client"
)

type connectionCommands struct {
	Add       addConnectionCommand    `cmd:"" help:"Connect to an n8n, so that the runs of its workflows are followed."`
	List      listConnectionsCommand  `cmd:"" help:"List the connections, with their states."`
	Workflows workflowsCommand        `cmd:"" help:"List the published workflows that have a Webhook node."`
	Remove    removeConnectionCommand `cmd:"" help:"Remove a connection. Its targets stay, and are no longer followed."`
}

type connectionSummary struct {
	Name      string `json:"name"`
	URL       string `json:"url"`
	State     string `json:"state"`
	LastError string `json:"lastError"`
}

type connectionArgs struct {
	Name string `arg:"" help:"The connection's name."`
}

func (a *connectionArgs) path() string { return client.Path("connections", a.Name) }

type addConnectionCommand struct {
	connectionArgs
	Address string `arg:"" name:"n8n-url" help:"n8n's address, as the gateway reaches it."`

	APIKey     string `env:"N8N_API_KEY" placeholder:"KEY" help:"n8n's API key. Without it, standard input is read."`
	APIKeyFile string `placeholder:"FILE" help:"A file that holds the key; - is standard input."`
	WebhookURL string `placeholder:"URL" help:"The base of n8n's webhooks, if it is not that address."`
	Replace    bool   `help:"Replace a connection that has this name, as when its key has changed."`

	clientFlags
}

func (c *addConnectionCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		if err := s.checkFree(ctx, c.path(), "connection", c.Name, c.Replace); err != nil {
			return err
		}
		key, err := readSecret(ctx, "n8n API key", c.APIKeyFile, c.APIKey)
		if err != nil {
			return err
		}
		settings := dispatch.ConnectionSettings{URL: c.Address, APIKey: key, WebhookURL: c.WebhookURL}
		var saved answer[connectionSummary]
		if err := s.Do(ctx, http.MethodPut, c.path(), settings, &saved); err != nil {
			return err
		}
		return s.report(saved.text, `Connected %q to %s. "gateway connection workflows" lists what it can feed.`,
			c.Name, saved.value.URL)
	})
}

func (s session) connections(ctx context.Context) ([]answer[connectionSummary], error) {
	var reply struct {
		Connections []answer[connectionSummary] `json:"connections"`
	}
	err := s.get(ctx, "/connections", &reply)
	return reply.Connections, err
}

type listConnectionsCommand struct{ clientFlags }

func (c *listConnectionsCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		all, err := s.connections(ctx)
		if err != nil {
			return err
		}
		if len(all) == 0 && !s.json {
			remark(`There are no connections. "gateway connection add" makes one.`)
		}
		return newList(s, func(c *connectionSummary) []any {
			return []any{c.Name, c.URL, c.State, cmp.Or(c.LastError, "-")}
		}, "CONNECTION", "URL", "STATE", "ERROR").print(all)
	})
}

type removeConnectionCommand struct {
	connectionArgs
	clientFlags
}

func (c *removeConnectionCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error { return s.remove(ctx, c.path(), "connection", c.Name) })
}
