package settings

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/term"
)

// LogFlags say what is logged, and how.
type LogFlags struct {
	LogLevel  string `env:"LOG_LEVEL" default:"info" help:"debug, info, warn, error or silent."`
	LogPretty bool   `env:"LOG_PRETTY" help:"Log text instead of JSON, as on a terminal."`
}

// Logger gives the logger that the flags describe.
func (f *LogFlags) Logger(to io.Writer) (*slog.Logger, error) {
	const silent = slog.LevelError + 1
	level, known := map[string]slog.Level{
		"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn,
		"error": slog.LevelError, "fatal": slog.LevelError, "silent": silent,
	}[strings.ToLower(strings.TrimSpace(f.LogLevel))]
	if !known {
		return nil, fmt.Errorf("LOG_LEVEL %q is not debug, info, warn, error or silent", f.LogLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	if f.LogPretty || term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(slog.NewTextHandler(to, options)), nil
	}
	return slog.New(slog.NewJSONHandler(to, options)), nil
}
