// Command gateway is Sluice: a queue in front of webhooks that cannot protect themselves.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // schedules need zones on machines that have none

	"github.com/alecthomas/kong"

	"sluice/cmd/gateway/internal/cli"
	"sluice/cmd/gateway/internal/settings"
	"sluice/queue/redis"
)

type commands struct {
	Serve serveCommand `cmd:"" default:"withargs" help:"Run the gateway. This is what the bare command does."`
	Demo  demoCommand  `cmd:"" help:"Watch a burst go through Sluice to a slow, flaky receiver, on scratch data."`

	cli.Commands

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)

	settings.TrimEnvironment(ctx)
	command := kong.Parse(&commands{},
		kong.Name("gateway"),
		kong.Writers(os.Stdout, redis.HidePasswords(os.Stderr)),
		kong.Description("Sluice stores messages and pushes them to webhooks, no faster than those can finish them."),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": version()},
		settings.SwitchWords,
	)
	command.FatalIfErrorf(cli.ForTerminal(command.Run()))
}
