package redis

import (
	"context"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// errBadURL quotes nothing, since any part of such a URL may be a part of the password.
var errBadURL = errors.New("it is not a valid URL with known parameters; " +
	"percent-encode any special character in the password, such as / ? # & @ and %")

var (
	databasePath = regexp.MustCompile(`^/*\d{0,9}/*$`)
	// The values of these parameters may have an @ of their own.
	textParameters = []string{"password", "username", "client_name", "master_name", "ca_file", "cert_file", "key_file"}
)

// parseURL refuses a URL in which a special character has ended the password early. The rest
// of the password would be taken for the host, the path or a parameter, and be named in errors.
func parseURL(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil || !databasePath.MatchString(u.Path) {
		return nil, errBadURL
	}
	if strings.Contains(u.Fragment, "@") || (u.Fragment != "" && u.Query().Has("password")) {
		return nil, errBadURL
	}
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		name, _, _ := strings.Cut(parameter, "=")
		if strings.Contains(parameter, "@") && !slices.Contains(textParameters, name) {
			return nil, errBadURL
		}
	}
	return u, nil
}

// parameterError passes on go-redis's complaint about a parameter, unless that may be the rest of a password.
func parameterError(u *url.URL, err error) error {
	if strings.Contains(u.RawQuery, "password=") {
		return errBadURL
	}
	return err
}

// hideArguments is a hook of go-redis. A server that does not know AUTH quotes its arguments.
type hideArguments struct{}

func (hideArguments) DialHook(next redis.DialHook) redis.DialHook { return next }

func (hideArguments) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error { return withoutArguments(next(ctx, command)) }
}

func (hideArguments) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		err := next(ctx, commands)
		if err == nil {
			return nil
		}
		for _, command := range commands {
			command.SetErr(withoutArguments(command.Err()))
		}
		return withoutArguments(err)
	}
}

func withoutArguments(err error) error {
	if err == nil {
		return nil
	}
	text, _, quotes := strings.Cut(err.Error(), ", with args beginning with")
	if quotes {
		return serverError(text)
	}
	return err
}

// A serverError is a redis.Error: an answer, as opposed to a failure to get one.
type serverError string

func (e serverError) Error() string { return string(e) }

func (serverError) RedisError() {}

var urlWithPassword = regexp.MustCompile(`(?i)(rediss?(\+\w+)?://).*(@|password=)\S*`)

// HidePasswords gives a writer that leaves out all but the scheme of a Redis URL which has a password.
// It is for messages that quote what the user typed, and needs each in one write.
func HidePasswords(w io.Writer) io.Writer { return passwordHider{w} }

type passwordHider struct{ io.Writer }

func (h passwordHider) Write(message []byte) (int, error) {
	if _, err := h.Writer.Write(urlWithPassword.ReplaceAll(message, []byte("${1}..."))); err != nil {
		return 0, err
	}
	return len(message), nil
}
