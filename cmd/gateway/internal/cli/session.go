package cli

import (
	"context"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/client"
)

// clientFlags are what every client command takes.
type clientFlags struct {
	JSON bool `help:"Print JSON, one value on each line."`

	gatewayFlags `group:"Finding the gateway:"`
}

// A session is a command's way to the gateway, and to its output.
type session struct {
	*client.Client
	json bool
}

func (f *clientFlags) withSession(ctx context.Context, run func(session) error) error {
	c, err := f.connect(ctx)
	if err != nil {
		return err
	}
	return run(session{c, f.JSON})
}

// An answer is a value from the API: decoded for people, and as it came for scripts.
type answer[T any] struct {
	value T
	text  jsontext.Value
}

func (a *answer[T]) UnmarshalJSON(text []byte) error {
	a.text = jsontext.Value(text).Clone()
	return json.Unmarshal(text, &a.value, queue.Lenient)
}

func (a *answer[T]) MarshalJSON() ([]byte, error) { return a.text, nil }

func (s session) get(ctx context.Context, path string, reply any) error {
	return s.Do(ctx, http.MethodGet, path, nil, reply)
}

// report prints the outcome of a command: the value for scripts, or the sentence for people.
func (s session) report(value any, format string, args ...any) error {
	if s.json {
		return printJSON(value)
	}
	return say(os.Stdout, format, args...)
}

// checkFree refuses a name that is taken, unless its bearer is to be replaced.
func (s session) checkFree(ctx context.Context, path, kind, name string, replace bool) error {
	taken, err := s.exists(ctx, path)
	if taken && !replace {
		return exitWith(exitConflict, "there is a %s %q already; choose another name, or give --replace", kind, name)
	}
	return err
}

func (s session) remove(ctx context.Context, path, kind, name string) error {
	if err := s.Do(ctx, http.MethodDelete, path, nil, nil); err != nil {
		return err
	}
	return s.report(map[string]string{"removed": name}, "Removed %s %q.", kind, name)
}

// A list prints answers as rows under a heading, or as lines of JSON.
type list[T any] struct {
	json    bool
	heading []any
	cells   func(*T) []any
}

func newList[T any](s session, cells func(*T) []any, heading ...any) *list[T] {
	return &list[T]{s.json, heading, cells}
}

func (l *list[T]) print(answers []answer[T]) error {
	t := newTable()
	for i := range answers {
		if l.json {
			if err := printJSON(answers[i].text); err != nil {
				return err
			}
			continue
		}
		if l.heading != nil {
			t.row(l.heading...)
			l.heading = nil
		}
		t.row(l.cells(&answers[i].value)...)
	}
	return t.Flush()
}

func (s session) exists(ctx context.Context, path string) (bool, error) {
	err := s.get(ctx, path, nil)
	if client.StatusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}
