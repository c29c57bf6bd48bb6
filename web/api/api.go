// Package api serves Sluice's REST and WebSocket interface, which extends TheMQ's.
package api

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/queue/budget"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
	"sluice/webhooks/source"
)

// Config sets up an [API].
type Config struct {
	Broker     *queue.Broker
	Dispatcher *dispatch.Dispatcher
	Auth       *auth.Authenticator
	Leases     *webhooks.LeaseSigner
	Budget     *budget.Budget
	// PublicURL is the base of lease and source URLs; if empty, the origin of each request.
	PublicURL string
	Pulls     PullConfig
	Logger    *slog.Logger
}

// An API is the set of routes.
type API struct {
	Config
	// Sources gives the service behind the routes of sources.
	Sources func() *source.Service

	Consumers ConsumerLimit
	// Bodies reads the body of any request but a settle, which must not wait behind the others.
	Bodies, settleBodies intake.BodyReader

	started time.Time

	// open ends when the gateway begins to shut down.
	open  context.Context
	close context.CancelFunc
	// serving ends later, when no more runs will end through this gateway.
	serving  context.Context
	endWaits context.CancelFunc

	requests intake.AddressCounts
}

// New gives the API over a broker.
func New(cfg Config) *API {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	a := &API{Config: cfg, started: time.Now()}
	a.Consumers.limit = cfg.Pulls.MaxConsumers
	a.Consumers.connections = cfg.Budget.Connections
	a.Consumers.broker = cfg.Broker
	a.Bodies = intake.BodyReader{Arriving: cfg.Budget.Arriving, Whole: cfg.Budget.Bodies}
	a.settleBodies = intake.BodyReader{Arriving: cfg.Budget.Arriving, Whole: cfg.Budget.Settles}
	a.open, a.close = context.WithCancel(context.Background())
	a.serving, a.endWaits = context.WithCancel(context.Background())
	a.Sources = sync.OnceValue(func() *source.Service { return source.NewService(cfg.Broker, cfg.Budget) })
	return a
}

// Drain refuses new consumers and fails readiness. Leases can still be settled, so that runs
// under way can finish. Messages are still stored, since some senders never retry.
func (a *API) Drain() { a.close() }

// EndWaits answers the callers who wait for results, and lets no later one wait.
func (a *API) EndWaits() { a.endWaits() }

// Draining reports whether [API.Drain] has been called.
func (a *API) Draining() bool { return a.open.Err() != nil }

// RefuseIfDraining guards what would go on after the gateway has shut down.
func (a *API) RefuseIfDraining() error {
	if !a.Draining() {
		return nil
	}
	return fiber.NewError(fiber.StatusServiceUnavailable,
		"This gateway is shutting down. Retry, and another will answer.")
}

// Access says who may call a route.
type Access struct {
	Public bool // no token: the URL itself is the credential, if one is needed
	// Any lists the abilities of which a scoped key needs one, for the queue in the path.
	// With none, the route is the operator's.
	Any []auth.Ability
}

var (
	public   = Access{Public: true}
	operator = Access{}
	anyKey   = can(auth.Publish, auth.Consume, auth.Subscribe, auth.Read)
)

func can(abilities ...auth.Ability) Access { return Access{Any: abilities} }

// Check refuses a caller who lacks this access. The queue is empty if the route names none.
func (a Access) Check(caller auth.Caller, queue string) error {
	switch {
	case a.Public:
	case len(a.Any) == 0 && !caller.Operator:
		return forbidden("Only the API token can do this, not a scoped key.")
	case !caller.Has(a.Any...):
		return forbidden("This key needs one of the abilities %q.", a.Any)
	case queue != "" && !caller.Sees(queue):
		return forbidden("Queue '%s' is outside this key's scope.", queue)
	}
	return nil
}

// A Route is one method and path. The path's parameters are :queue, and :id or :name.
type Route struct {
	Method, Path string
	Access       Access
	Handle       func(*Request) error
}

// Routes lists every route of the API, the busiest first.
func (a *API) Routes() []Route {
	return slices.Concat(
		a.publishRoutes(), a.leaseRoutes(), a.pullRoutes(), a.inboundRoutes(), a.messageRoutes(), a.resultRoutes(),
		a.jobRoutes(), a.queueRoutes(), a.limitRoutes(), a.targetRoutes(), a.connectionRoutes(), a.scheduleRoutes(),
		a.sourceRoutes(), a.keyRoutes(), a.backupRoutes(), a.healthRoutes(),
	)
}

// Mount adds routes to an app whose error handler is [API.HandleError].
func (a *API) Mount(app *fiber.App, routes []Route) {
	for _, route := range routes {
		handler := func(c *fiber.Ctx) error {
			r, err := a.admit(c, route.Access)
			if err == nil && !route.checksOwnQuery() {
				err = r.refuseQuery()
			}
			if err != nil {
				return err
			}
			return route.Handle(r)
		}
		app.Add(route.Method, route.Path, handler)
		if route.Method == fiber.MethodGet {
			app.Head(route.Path, handler)
		}
	}
}

// NotFound answers what no route has matched. As in TheMQ, 401 comes before 404, but a provider has no token.
func (a *API) NotFound(c *fiber.Ctx) error {
	if _, err := a.authenticate(c); err != nil && !strings.HasPrefix(c.Path(), "/in/") {
		return err
	}
	return &Error{
		Status: fiber.StatusNotFound, Code: codeNotFound,
		Message:  fmt.Sprintf("Route '%s' not found.", c.OriginalURL()),
		Resource: &Resource{Type: "route", ID: c.OriginalURL()},
	}
}

func (a *API) authenticate(c *fiber.Ctx) (auth.Caller, error) {
	return a.Auth.Authenticate(context.Background(), auth.BearerToken(c.Get(fiber.HeaderAuthorization)))
}

func (a *API) admit(c *fiber.Ctx, access Access) (r *Request, err error) {
	r = &Request{Ctx: c, api: a}
	if !access.Public {
		if r.Caller, err = a.authenticate(c); err != nil {
			return nil, err
		}
		if err := a.limitRate(c); err != nil {
			return nil, err
		}
	}
	if err := r.readPath(); err != nil {
		return nil, invalidIn(invalidPath, err)
	}
	return r, access.Check(r.Caller, r.Queue)
}
