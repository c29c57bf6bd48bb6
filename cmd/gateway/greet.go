package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"sluice/cmd/gateway/internal/cli"
	"sluice/web/ui"
)

// greet gives a person at a terminal a sign-in link, unless they asked for quiet.
func (g *gateway) greet(ctx context.Context) {
	if cli.IsTerminal(os.Stdout) && g.Logger.Enabled(ctx, slog.LevelInfo) {
		g.printSignInLink(ctx)
	}
}

// printSignInLink goes around the log, which is often kept and shared.
func (g *gateway) printSignInLink(ctx context.Context) {
	link, err := g.sessions.Link(ctx, g.url)
	if err != nil {
		g.Logger.Warn("there is no sign-in link; sign in at /ui with the API token", "error", err)
		return
	}
	fmt.Printf("\nOpen the UI with this link, which works once, within %.0f minutes:\n\n    %s\n\n",
		ui.LinkLifetime.Minutes(), link)
}
