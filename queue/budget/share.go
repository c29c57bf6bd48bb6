package budget

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxWait is how long a request waits for its turn.
	maxWait = 30 * time.Second
	// A reservation up to smallBytes does not wait behind larger ones. It has smallShare besides.
	smallBytes = 256 << 10
	smallShare = 4 * mib
)

// ErrNoRoom means that a share stayed full for as long as a request may wait.
var ErrNoRoom = errors.New("the gateway's memory for such requests is in use")

// A Share is memory for callers that can wait. They get it in the order in which they asked.
type Share struct {
	size        int
	main, small *semaphore.Weighted
}

// NewShare gives a share of that many bytes.
func NewShare(size int) *Share {
	return &Share{size: size, main: semaphore.NewWeighted(int64(size)), small: semaphore.NewWeighted(smallShare)}
}

// Size is the most that one reservation counts for. One that asks for more has the share to itself.
func (s *Share) Size() int { return s.size }

// TryReserve gives nil if there is no room now.
func (s *Share) TryReserve(bytes int) *Reservation {
	bytes = min(bytes, s.size)
	switch {
	case s.main.TryAcquire(int64(bytes)):
		return &Reservation{from: s.main, bytes: bytes}
	case bytes <= smallBytes && s.small.TryAcquire(int64(bytes)):
		return &Reservation{from: s.small, bytes: bytes}
	}
	return nil
}

// Reserve waits for room, and fails with [ErrNoRoom] if that takes too long.
func (s *Share) Reserve(bytes int) (*Reservation, error) {
	return s.ReserveContext(context.Background(), bytes)
}

// ReserveContext is [Share.Reserve], but also gives up when ctx ends.
func (s *Share) ReserveContext(ctx context.Context, bytes int) (*Reservation, error) {
	r := s.TryReserve(bytes)
	if r != nil {
		return r, nil
	}
	r = &Reservation{from: s.main, bytes: min(bytes, s.size)}
	if bytes <= smallBytes {
		r.from = s.small
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if r.from.Acquire(ctx, int64(r.bytes)) != nil {
		return nil, ErrNoRoom
	}
	return r, nil
}

// Empty gives a reservation of nothing, to grow.
func (s *Share) Empty() *Reservation { return &Reservation{from: s.main} }

// A Reservation is a part of a share. It is for one goroutine at a time. Nil holds nothing.
type Reservation struct {
	from  *semaphore.Weighted
	bytes int
}

// TryGrow adds to the reservation if there is room now. It cannot wait, since those who
// wait while they hold a part might all be waiting for each other.
func (r *Reservation) TryGrow(bytes int) bool {
	if !r.from.TryAcquire(int64(bytes)) {
		return false
	}
	r.bytes += bytes
	return true
}

// ShrinkTo gives back what is beyond that many bytes.
func (r *Reservation) ShrinkTo(bytes int) {
	if r != nil && bytes < r.bytes {
		r.from.Release(int64(r.bytes - bytes))
		r.bytes = bytes
	}
}

// Release gives back all of it. Repeating that is harmless.
func (r *Reservation) Release() { r.ShrinkTo(0) }
