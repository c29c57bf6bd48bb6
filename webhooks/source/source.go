// Package source keeps the inbound URLs, and turns the requests that they receive into messages.
package source

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/queue"
	"sluice/queue/budget"
	"sluice/queue/catalog"
	"sluice/webhooks/provider"
)

const maxRoutes = 50

// A NotFoundError means that no source has that name, or that URL.
type NotFoundError struct{ Name string }

func (e *NotFoundError) Error() string { return "no source is named " + e.Name }

// Settings are what a user chooses about a source.
type Settings struct {
	Routes []Route          `json:"routes"`
	ID     string           `json:"id,omitzero"`  // an expression
	Key    string           `json:"key,omitzero"` // an expression
	Verify *provider.Verify `json:"verify,omitzero"`
}

// A Route copies into a queue the requests for which an expression is true.
type Route struct {
	Queue string `json:"queue"`
	When  string `json:"when,omitzero"` // empty is always
}

// A Source is an inbound URL. Its JSON is the whole of it, secrets included, as the
// store and an export hold it.
type Source struct {
	Name string `json:"name"`
	Settings
	Slug      string `json:"slug"`   // the unguessable part of the URL
	Origin    string `json:"origin"` // through which it was first saved
	CreatedAt int64  `json:"createdAt"`
}

// URL gives the address to hand to the provider. publicURL may be empty.
func (s Source) URL(publicURL string) string {
	return cmp.Or(publicURL, s.Origin) + "/in/" + s.Name + "/" + s.Slug
}

// Public gives the settings without their secrets.
func (s Source) Public() Settings {
	if s.Verify != nil {
		verify := *s.Verify
		verify.Secret, verify.Token = "", ""
		s.Verify = &verify
	}
	return s.Settings
}

// A Service keeps the sources of a store, and receives their requests.
type Service struct {
	broker      *queue.Broker
	expressions *budget.Share
	collection  *catalog.Collection
	receivers   *catalog.Cache[*receiver]
	counter     *counter
	unfinished  *unfinished
}

// NewService gives the sources of a broker's store. What they decode of requests stays within expressions.
func NewService(broker *queue.Broker, expressions *budget.Share) *Service {
	s := &Service{
		broker: broker, expressions: expressions, collection: broker.Catalog.Collection("sources"),
		unfinished: &unfinished{collection: broker.Catalog.Collection("source-unfinished")},
	}
	s.counter = &counter{collection: broker.Catalog.Collection("source-activity"), flush: s.Flush}
	s.receivers = catalog.NewCache(s.collection, func(document string) (*receiver, error) {
		source, err := decodeSource(document)
		if err != nil {
			return nil, err
		}
		return newReceiver(source, expressions.Size())
	})
	return s
}

func decodeSource(document string) (source Source, err error) {
	if err = json.Unmarshal([]byte(document), &source); err != nil {
		err = fmt.Errorf("read a stored source: %w", err)
	}
	return source, err
}

// Save creates a source or replaces its settings, and declares its queues. A source
// keeps its URL, and under the same scheme the secrets that settings leave out.
func (s *Service) Save(
	ctx context.Context, name string, settings Settings, origin string,
) (source Source, created bool, err error) {
	err = update(ctx, s.collection, name, func(document string) (any, error) {
		var old Source
		var err error
		created = document == ""
		if created {
			old = Source{
				Name: name, Slug: strings.ToLower(rand.Text()), Origin: origin, CreatedAt: time.Now().UnixMilli(),
			}
		} else if old, err = decodeSource(document); err != nil {
			return nil, err
		}
		source, source.Settings = old, settings
		source.Verify = settings.Verify.WithSecretsOf(old.Verify)
		return &source, s.prepare(ctx, &source)
	})
	return source, created, err
}

// Restore stores a source exactly as [Service.Get] gave it, here or in another store.
func (s *Service) Restore(ctx context.Context, source Source) error {
	if err := s.prepare(ctx, &source); err != nil {
		return err
	}
	return update(ctx, s.collection, source.Name, func(string) (any, error) { return source, nil })
}

// A name is part of a URL, and ends at the first colon of a message id.
var (
	sourceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)
	sourceSlug = regexp.MustCompile(`^[a-z0-9]{26,100}$`)
)

// prepare tidies and checks a source, and declares its queues.
func (s *Service) prepare(ctx context.Context, source *Source) error {
	switch {
	case !sourceName.MatchString(source.Name):
		return queue.Invalid("name",
			`A source's name is up to 100 letters, digits, "-", "_" and ".", and starts with a letter or digit.`)
	case !sourceSlug.MatchString(source.Slug):
		return queue.Invalid("slug", "Expected the last part of the source's URL, as it was exported.")
	case len(source.Routes) == 0 || len(source.Routes) > maxRoutes:
		return queue.Invalid("routes", `Give 1 to %d routes, such as [{"queue": "orders"}].`, maxRoutes)
	}
	for i, route := range source.Routes {
		if err := queue.CheckName(fmt.Sprintf("routes.%d.queue", i), "Queue name", route.Queue); err != nil {
			return err
		}
	}
	if source.Verify != nil {
		if err := source.Verify.Check(); err != nil {
			return err
		}
	}
	if _, err := newReceiver(*source, s.expressions.Size()); err != nil {
		return err
	}
	for _, route := range source.Routes {
		if _, err := s.broker.Queues.Declare(ctx, route.Queue); err != nil {
			return err
		}
	}
	return nil
}

// Get gives a source with its secrets.
func (s *Service) Get(ctx context.Context, name string) (Source, error) {
	document, err := s.collection.Get(ctx, name)
	if err != nil {
		return Source{}, err
	} else if document == "" {
		return Source{}, &NotFoundError{name}
	}
	return decodeSource(document)
}

// List gives every source with its secrets, in order of name.
func (s *Service) List(ctx context.Context) ([]Source, error) {
	documents, err := s.collection.All(ctx)
	sources := make([]Source, len(documents))
	for i, name := range slices.Sorted(maps.Keys(documents)) {
		if sources[i], err = decodeSource(documents[name]); err != nil {
			return nil, err
		}
	}
	return sources, err
}

// Delete ends a source's URL. Its queues and their messages stay.
func (s *Service) Delete(ctx context.Context, name string) error {
	old, err := s.collection.Delete(ctx, name)
	if err == nil {
		_, err = s.counter.collection.Delete(ctx, name)
	}
	if err == nil && old == "" {
		return &NotFoundError{name}
	}
	return err
}

// update replaces a document with the JSON of what change makes of it, and starts again
// if another gateway got there first.
func update(
	ctx context.Context, collection *catalog.Collection, name string, change func(document string) (any, error),
) error {
	for {
		old, err := collection.Get(ctx, name)
		if err != nil {
			return err
		}
		value, err := change(old)
		if err != nil {
			return err
		}
		document, err := json.Marshal(value, lenient)
		if err != nil {
			return err
		}
		stored, err := collection.Swap(ctx, name, old, string(document))
		if stored || err != nil {
			return err
		}
	}
}
