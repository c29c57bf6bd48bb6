package queue

import (
	"sluice/queue/catalog"
	"sluice/queue/scripts"
)

type (
	Store        = scripts.Store
	SharedStore  = scripts.SharedStore
	Shelf        = catalog.Collection
	Cache[T any] = catalog.Cache[T]
)

func NewCache[T any](shelf *Shelf, decode func(string) (T, error)) *Cache[T] {
	return catalog.NewCache(shelf, decode)
}

func (b *Broker) Shelf(name string) *Shelf { return b.Catalog.Collection(name) }
