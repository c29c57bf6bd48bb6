package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"sluice/cmd/gateway/internal/settings"
	"sluice/web/client"
)

// The exit codes. A wrong command line gets 80 from kong, and Go's runtime keeps 2 for a crash.
const (
	exitFailed      = 1
	exitBadInput    = 3
	exitNotFound    = 4
	exitConflict    = 5
	exitDenied      = 6
	exitTryAgain    = 7
	exitNotDone     = 8 // the message is dead or deleted
	exitNotEnded    = 9
	exitUsage       = 80
	exitInterrupted = 130
)

// An exitError ends the program with its code.
type exitError struct {
	code int
	text string
}

func (e *exitError) Error() string { return e.text }
func (e *exitError) ExitCode() int { return e.code }

func exitWith(code int, format string, args ...any) error {
	return &exitError{code, fmt.Sprintf(format, args...)}
}

// ForTerminal gives any command's error its exit code, and a text that is safe to print.
func ForTerminal(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{exitCodeOf(err), printable(err.Error())}
}

func exitCodeOf(err error) int {
	if chosen, ok := errors.AsType[interface {
		error
		ExitCode() int
	}](err); ok {
		return chosen.ExitCode()
	}
	switch client.StatusOf(err) {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return exitBadInput
	case http.StatusNotFound:
		return exitNotFound
	case http.StatusConflict:
		return exitConflict
	case http.StatusUnauthorized, http.StatusForbidden:
		return exitDenied
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return exitTryAgain
	}
	_, inLine := errors.AsType[*client.LineError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, settings.ErrNoToken):
		return exitDenied
	case errors.Is(err, client.ErrUnreachable):
		return exitTryAgain
	case inLine && client.StatusOf(err) == 0, errors.Is(err, client.ErrCutOff):
		return exitBadInput
	}
	return exitFailed
}
