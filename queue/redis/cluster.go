package redis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const probeEvery = 100 * time.Millisecond

var errAvoided = errors.New("this shard is out of use")

// A cluster routes calls itself, with go-redis's map of the slots. That client's own
// pipelines cannot keep WAIT on the connection of a call that was redirected.
type cluster struct {
	client *redis.ClusterClient
	dialer *dialer

	probing context.Context
	stop    context.CancelFunc
	probes  sync.WaitGroup

	mu      sync.Mutex
	named   map[string]*redis.Client // by the address in a redirection, which the map may lack
	avoided map[*redis.Client]error
}

func newCluster(client *redis.ClusterClient, d *dialer) *cluster {
	c := &cluster{client: client, dialer: d, named: map[string]*redis.Client{}, avoided: map[*redis.Client]error{}}
	c.probing, c.stop = context.WithCancel(context.Background())
	return c
}

func (c *cluster) of(ctx context.Context, key, address string) (*redis.Client, error) {
	master, err := c.client.MasterForKey(ctx, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err = errors.Join(err, c.probing.Err()); err != nil {
		return nil, err
	}
	if address != "" {
		if c.named[address] == nil {
			o := c.client.Options()
			node := &redis.Options{Addr: address, Username: o.Username, Password: o.Password}
			c.named[address] = newNode(node, c.dialer, noRetries)
		}
		master = c.named[address]
	}
	if err := c.avoided[master]; err != nil {
		return nil, err
	}
	return master, nil
}

func (c *cluster) each(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	return c.client.ForEachMaster(ctx, visit)
}

func (c *cluster) refresh(ctx context.Context) { c.client.ReloadState(ctx) }

// avoid fails the master's calls at once, so that its shard holds up no round for the others.
func (c *cluster) avoid(master *redis.Client, cause error, probe func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.avoided[master] != nil || c.probing.Err() != nil {
		return
	}
	c.avoided[master] = fmt.Errorf("%w: %s: %w", errAvoided, master.Options().Addr, cause)
	c.probes.Go(func() {
		for c.probing.Err() == nil && timedOut(probe(c.probing)) {
			sleep(c.probing, probeEvery)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.avoided, master)
	})
}

func (c *cluster) Close() error {
	c.mu.Lock()
	c.stop()
	err := c.client.Close()
	for _, node := range c.named {
		err = errors.Join(err, node.Close())
	}
	c.mu.Unlock()
	c.probes.Wait()
	return err
}
