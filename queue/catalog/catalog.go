// Package catalog stores small named documents that belong to no queue, and that all gateways share.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// Config sets up a [Catalog].
type Config struct {
	// Run makes one call at the store, and gives its reply.
	Run    func(ctx context.Context, call scripts.Call) ([]string, error)
	Prefix string
	// Sender and Channel are for telling other gateways of a change. They are empty if there can be none.
	Sender, Channel string
}

// A Catalog is a set of collections.
type Catalog struct {
	cfg         Config
	collections sync.Map // name to *Collection
}

// New gives the catalog of a store.
func New(cfg Config) *Catalog { return &Catalog{cfg: cfg} }

// Collection gives the collection of that name.
func (c *Catalog) Collection(name string) *Collection {
	collection, _ := c.collections.LoadOrStore(name, &Collection{cfg: &c.cfg, name: name})
	return collection.(*Collection)
}

// ExpireAll tells every cache that its documents may have changed.
func (c *Catalog) ExpireAll() {
	for _, collection := range c.collections.Range {
		collection.(*Collection).Expire()
	}
}

// A Collection holds documents of one kind. A document is never empty: "" stands for none.
type Collection struct {
	cfg     *Config
	name    string
	version atomic.Int64 // moves whenever a document may have changed
}

// Expire tells the collection's caches that its documents may have changed.
func (c *Collection) Expire() { c.version.Add(1) }

// call runs a verb of scripts/catalog.lua.
func (c *Collection) call(ctx context.Context, verb, name, document, expected string) ([]string, error) {
	writes := verb == "set" || verb == "swap"
	if writes {
		defer c.Expire()
	}
	return c.cfg.Run(ctx, scripts.Call{
		Script:   scripts.Catalog,
		Keys:     []string{c.cfg.Prefix + ":" + c.name},
		Args:     []string{verb, c.cfg.Channel, wire.Pack(c.cfg.Sender, c.name), name, document, expected},
		ReadOnly: !writes,
	})
}

// previous runs a verb that answers with the document as it was before.
func (c *Collection) previous(ctx context.Context, verb, name, document, expected string) (string, error) {
	reply, err := c.call(ctx, verb, name, document, expected)
	if err != nil {
		return "", err
	}
	return reply[0], nil
}

// Get gives one document.
func (c *Collection) Get(ctx context.Context, name string) (string, error) {
	document, err := c.previous(ctx, "get", name, "", "")
	if document == scripts.Damaged {
		return "", fmt.Errorf("%q in the stored %s fails its checksum; delete it and create it again", name, c.name)
	}
	return document, err
}

// All gives every document that can be read, by name.
func (c *Collection) All(ctx context.Context) (map[string]string, error) {
	reply, err := c.call(ctx, "all", "", "", "")
	all := make(map[string]string, len(reply)/2)
	for i := 0; i < len(reply); i += 2 {
		if reply[i+1] != scripts.Damaged {
			all[reply[i]] = reply[i+1]
		}
	}
	return all, err
}

// Names gives the name of every document, sorted.
func (c *Collection) Names(ctx context.Context) ([]string, error) {
	reply, err := c.call(ctx, "all", "", "", "")
	var names []string
	for i := 0; i < len(reply); i += 2 {
		names = append(names, reply[i])
	}
	slices.Sort(names)
	return names, err
}

// Set stores a document and gives the one that it replaced.
func (c *Collection) Set(ctx context.Context, name, document string) (old string, err error) {
	return c.previous(ctx, "set", name, document, "")
}

// Delete removes a document and gives it.
func (c *Collection) Delete(ctx context.Context, name string) (old string, err error) {
	return c.Set(ctx, name, "")
}

// Swap stores a document only over the expected one, and reports whether it is now there.
func (c *Collection) Swap(ctx context.Context, name, expected, document string) (bool, error) {
	old, err := c.previous(ctx, "swap", name, document, expected)
	return err == nil && (old == expected || old == document), err
}

// Establish stores a document unless there is one that can be read, and gives the one that stands.
// It is for a gateway's start, which can afford to wait for a slow store or a late replica.
func (c *Collection) Establish(ctx context.Context, name, document string) (old string, err error) {
	const tries = 5
	for range tries {
		old, err = c.previous(ctx, "swap", name, document, "")
		if err == nil {
			break
		}
	}
	if old == scripts.Damaged {
		old, err = c.previous(ctx, "swap", name, document, scripts.Damaged)
	}
	if old == "" || old == scripts.Damaged {
		return document, err
	}
	return old, err
}

// Probe fails if the store would refuse to write a document that has been established.
func (c *Collection) Probe(ctx context.Context, name, document string) error {
	_, err := c.call(ctx, "probe", name, document, "")
	return err
}
