package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sync/errgroup"

	"sluice/cmd/gateway/internal/settings"
	"sluice/dispatch"
	"sluice/dispatch/guard"
	"sluice/queue"
	"sluice/queue/budget"
	"sluice/web/api"
	"sluice/web/api/socket"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/web/metrics"
	"sluice/web/ui"
	"sluice/webhooks"
)

const (
	// ballast raises the floor of the heap, and takes no memory itself as it is never written.
	// The live heap is so small that under load Go would collect many times a second, each
	// time through every stack. A higher GOGC would also multiply what large messages hold.
	ballast = 16 << 20
	// requestGrace is how long requests under way may go on, once pushes have ended.
	requestGrace = 5 * time.Second
)

type serveCommand struct {
	APIHost         string `env:"API_HOST" default:"127.0.0.1" help:"Address to listen on."`
	APIPort         uint16 `env:"API_PORT" default:"3000" help:"Port to listen on; 0 picks a free one."`
	PublicURL       string `env:"PUBLIC_URL" placeholder:"URL" help:"Base of lease and source URLs."`
	AllowNets       string `env:"ALLOW_NETS" placeholder:"CIDR,..." help:"More address ranges that targets may be in."`
	PushProxy       string `env:"PUSH_PROXY" placeholder:"URL" help:"A proxy for pushes and for n8n's API."`
	NoProxy         string `env:"NO_PROXY" placeholder:"HOST,..." help:"Hosts that are reached without PUSH_PROXY."`
	AuthDisabled    bool   `env:"AUTH_DISABLED" help:"Let anyone who can connect do anything."`
	MaxMessageBytes int    `env:"MAX_MESSAGE_BYTES" default:"10485760" help:"Largest payload."`
	ShutdownGraceMs uint32 `env:"SHUTDOWN_GRACE_MS" default:"20000" help:"How long pushes may go on at shutdown."`
	RenewedLeaseMs  int64  `env:"RENEWED_LEASE_MS" default:"10000" help:"How long a lease outlives its gateway."`

	settings.TokenFlags
	pullFlags
	rsmqFlags
	settings.LogFlags
}

func (c *serveCommand) Run(ctx context.Context) error {
	g, err := c.open(ctx)
	if err != nil {
		return err
	}
	return g.run(ctx)
}

// A gateway is all the parts, wired together.
type gateway struct {
	*api.API
	token    string
	url      string // at which this machine reaches the API
	servers  []server
	store    settings.Store
	sockets  *socket.Server
	sessions *ui.Sessions
}

type server struct {
	app      *fiber.App
	listener net.Listener
}

// open checks the settings, takes the ports and opens the store. Nothing is served yet.
func (c *serveCommand) open(ctx context.Context) (_ *gateway, err error) {
	logger, logErr := c.Logger(os.Stderr)
	publicURL, urlErr := settings.ParsePublicURL(c.PublicURL)
	allowed, netsErr := settings.ParseNets(c.AllowNets)
	proxy, proxyErr := guard.ParseProxy(c.PushProxy, cmp.Or(c.NoProxy, os.Getenv("no_proxy")))
	pulls, pullsErr := c.config()
	sizeErr := queue.CheckRange("MAX_MESSAGE_BYTES", c.MaxMessageBytes, 1024, 100_000_000)
	leaseErr := queue.CheckRange("RENEWED_LEASE_MS", c.RenewedLeaseMs, 2000, 600_000)
	if err := cmp.Or(logErr, urlErr, netsErr, proxyErr, pullsErr, sizeErr, leaseErr); err != nil {
		return nil, err
	}

	g := &gateway{}
	defer func() {
		if err != nil {
			g.abandon()
		}
	}()
	shares := budget.New(c.MaxMessageBytes)
	if pulls.MaxConsumers > shares.MaxConsumers() {
		pulls.MaxConsumers = shares.MaxConsumers()
		logger.Info("sockets and long polls are limited by the connections that this gateway may have",
			"maxConsumers", pulls.MaxConsumers, "descriptors", shares.Descriptors)
	}
	if err := g.listen(c); err != nil {
		return nil, err
	}
	meters := metrics.New()
	cfg := api.Config{Budget: shares, PublicURL: publicURL, Pulls: pulls, Logger: logger}
	if g.store, cfg.Broker, err = c.OpenToServe(ctx, queue.Config{
		MaxMessageBytes: c.MaxMessageBytes, VisibilityMs: c.DefaultVisibilityTimeoutMs, Logger: logger,
		Observe: meters.ObserveRound, AppendResult: webhooks.AppendResult,
		RenewedLease: time.Duration(c.RenewedLeaseMs) * time.Millisecond,
	}); err != nil {
		return nil, err
	}
	if g.token, err = c.Token(ctx, true); err != nil {
		return nil, err
	}
	if cfg.Auth, err = auth.New(ctx, cfg.Broker, auth.Config{Token: g.token, Disabled: c.AuthDisabled}); err != nil {
		return nil, err
	}
	if cfg.Leases, err = webhooks.NewLeaseSigner(ctx, cfg.Broker); err != nil {
		return nil, err
	}
	if g.sessions, err = ui.NewSessions(ctx, cfg.Broker, g.token); err != nil {
		return nil, err
	}
	cfg.Dispatcher = dispatch.New(dispatch.Config{
		Broker: cfg.Broker, Leases: cfg.Leases, Budget: shares, PublicURL: publicURL,
		Guard: &guard.Guard{Allow: allowed, Own: g.addresses(), Proxy: proxy},
		Grace: time.Duration(c.ShutdownGraceMs) * time.Millisecond, Logger: logger, Observe: meters.ObservePush,
	})
	g.API = api.New(cfg)
	g.sockets = socket.NewServer(g.API)
	if c.AuthDisabled {
		logger.Warn("AUTH_DISABLED is set: anyone who can connect can read, change and delete everything")
	}

	app := intake.NewApp(g.HandleError)
	g.Mount(app, slices.Concat(g.Routes(), g.sockets.Routes(), machineRoutes(meters, g.Dispatcher)))
	if err := ui.Mount(app, g.API, g.sessions); err != nil {
		return nil, err
	}
	app.Use(g.NotFound)
	g.servers[0].app = app
	if len(g.servers) > 1 {
		g.servers[1].app = c.rsmqApp(g)
	}
	return g, nil
}

func (g *gateway) listen(c *serveCommand) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(c.APIHost, strconv.Itoa(int(c.APIPort))))
	if err != nil {
		return fmt.Errorf("%w; choose another API_HOST or API_PORT", err)
	}
	g.servers = append(g.servers, server{listener: listener})
	address := g.addresses()[0]
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	g.url = "http://" + address.String()

	if c.RSMQListen != "" {
		if listener, err = c.rsmqListener(); err != nil {
			return err
		}
		g.servers = append(g.servers, server{listener: listener})
	}
	return nil
}

func (g *gateway) addresses() []netip.AddrPort {
	addresses := make([]netip.AddrPort, len(g.servers))
	for i, s := range g.servers {
		addresses[i] = netip.MustParseAddrPort(s.listener.Addr().String())
	}
	return addresses
}

// abandon undoes an open that failed.
func (g *gateway) abandon() {
	for _, s := range g.servers {
		_ = s.listener.Close()
	}
	if g.store != nil {
		_ = g.store.Close()
	}
}

// run serves until ctx ends, and then shuts down in the order written here.
func (g *gateway) run(ctx context.Context) error {
	defer runtime.KeepAlive(make([]byte, ballast))
	storing, stopStoring := context.WithCancel(context.WithoutCancel(ctx))
	defer stopStoring()
	var broker errgroup.Group
	broker.Go(func() error { return g.Broker.Run(storing) })

	servers, ctx := errgroup.WithContext(ctx)
	connections := intake.NewConnectionLimit(g.Budget.Inbound, g.Logger)
	for i := range g.servers {
		s := &g.servers[i]
		s.listener = connections.Listener(s.listener)
		servers.Go(func() error { return s.app.Listener(s.listener) })
	}
	g.Logger.Info("listening", "url", g.url, "store", g.Broker.StoreName())
	g.greet(ctx)

	// The listeners stay while pushes finish, for their lease URLs. Until then they take messages too.
	context.AfterFunc(ctx, func() {
		g.Logger.Info("shutting down", "graceMs", g.Dispatcher.Grace.Milliseconds())
		connections.Drain()
		g.Drain()
	})
	err := g.Dispatcher.Run(ctx)

	g.EndWaits()
	g.closeServers(storing)
	err = errors.Join(err, servers.Wait())
	g.Sources().Flush(storing)
	stopStoring()
	return errors.Join(err, broker.Wait(), g.store.Close())
}

// closeServers closes all at once, so that a slow client of one does not use up the grace of another.
func (g *gateway) closeServers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestGrace)
	defer cancel()
	var closing sync.WaitGroup
	closing.Go(func() { g.sockets.Close(ctx) })
	for _, s := range g.servers {
		closing.Go(func() {
			_ = s.app.ShutdownWithContext(ctx) // a request that outlasts the grace is cut off
			_ = s.listener.Close()             // in case serving had not yet begun
		})
	}
	closing.Wait()
}
