package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"sluice/cmd/gateway/internal/cli"
	"sluice/cmd/gateway/internal/settings"
	"sluice/dispatch"
	"sluice/queue"
)

const (
	demoQueue = "orders"
	demoBurst = 40
	demoCap   = 4
)

type demoCommand struct {
	Port uint16 `default:"0" help:"Port to listen on; 0 picks a free one."`
	Once bool   `help:"Exit after the burst. This is the default when the output is not a terminal." xor:"after"`
	Stay bool   `help:"After the burst, serve a busy example for the UI. The default on a terminal." xor:"after"`
}

func (c *demoCommand) Run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the system clears its temporary folder too

	serve, err := defaultServe()
	if err != nil {
		return err
	}
	serve.APIPort, serve.DataDir, serve.LogLevel = c.Port, dir, "error"
	g, err := serve.open(ctx)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var running errgroup.Group
	running.Go(func() error { return g.run(ctx) })

	err = showBurst(ctx, g)
	if err == nil && (c.Stay || !c.Once && cli.IsTerminal(os.Stdout)) {
		err = serveExample(ctx, g)
	}
	if ctx.Err() != nil {
		err = nil // interrupted
	}
	stop()
	return errors.Join(err, running.Wait())
}

// defaultServe ignores the environment, so that the demo never touches a real store.
func defaultServe() (*serveCommand, error) {
	serve := &serveCommand{}
	parser, err := kong.New(serve, settings.SwitchWords)
	if err != nil {
		return nil, err
	}
	for _, flag := range parser.Model.Flags {
		flag.Tag.Envs = nil
		err = errors.Join(err, flag.Reset())
	}
	return serve, err
}

func serveExample(ctx context.Context, g *gateway) error {
	example, err := startExample(ctx, g)
	if err != nil {
		return err
	}
	fmt.Printf("\nNow serving a busy example at %s/ui with the token %s. Ctrl-C stops it and deletes its data.\n",
		g.url, g.token)
	if cli.IsTerminal(os.Stdout) {
		g.printSignInLink(ctx)
	}
	example.run(ctx)
	return nil
}

// A flakyReceiver is slow, fails every fourth first attempt, and counts for itself.
type flakyReceiver struct {
	mu                           sync.Mutex
	running, peak, calls, failed int
}

func (f *flakyReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.running, f.calls = f.running+1, f.calls+1
	f.peak = max(f.peak, f.running)
	fail := f.calls%4 == 0 && r.Header.Get("Sluice-Delivery-Count") == "1"
	if fail {
		f.failed++
	}
	work := time.Duration(200+f.calls%5*50) * time.Millisecond
	f.mu.Unlock()

	time.Sleep(work)
	f.mu.Lock()
	f.running--
	f.mu.Unlock()
	if fail {
		http.Error(w, "the database hiccuped", http.StatusInternalServerError)
	}
}

func showBurst(ctx context.Context, g *gateway) error {
	receiver := &flakyReceiver{}
	server := httptest.NewServer(receiver)
	context.AfterFunc(ctx, server.Close)

	target := dispatch.DefaultSettings()
	target.URL, target.Concurrency = server.URL, demoCap
	drafts := make([]queue.Draft, demoBurst)
	for i := range drafts {
		drafts[i] = queue.Draft{
			ID: fmt.Sprint("order-", i+1), Payload: queue.Payload{Bytes: fmt.Sprintf(`{"total":%d}`, 12+i*7%90)},
		}
	}
	_, _, err := g.Broker.Queues.Configure(ctx, demoQueue, func(s *queue.Settings) error {
		s.Retry.BaseMs = 500
		return nil
	})
	if err == nil {
		_, _, err = g.Dispatcher.Put(ctx, demoQueue, "workflow", dispatch.Editor{Origin: g.url}, target)
	}
	if err == nil {
		_, err = g.Broker.Messages.PublishAll(ctx, demoQueue, drafts)
	}
	if err != nil {
		return err
	}

	fmt.Printf("Sent %d messages at once to a slow, flaky receiver whose cap is %d.\n\n", demoBurst, demoCap)
	fmt.Println("running  waiting  to retry  done")
	for tick := time.Tick(400 * time.Millisecond); ; <-tick {
		s, err := g.Broker.Queues.Stats(ctx, demoQueue)
		if err != nil {
			return err
		}
		fmt.Printf("%-7s  %7d  %8d  %4d\n", strings.Repeat("#", s.Unacked), s.Ready, s.Delayed, s.Acked)
		if s.Ready+s.Delayed+s.Unacked == 0 {
			receiver.mu.Lock()
			defer receiver.mu.Unlock()
			fmt.Printf("\n%d of %d delivered, %d dead. The receiver never ran more than %d at once (cap %d); "+
				"%d runs failed and were retried.\n",
				s.Acked, demoBurst, s.Dead, receiver.peak, demoCap, receiver.failed)
			return nil
		}
	}
}
