package dispatch

import (
	"sync"
	"sync/atomic"

	"sluice/queue"
)

const maxIdleWorkers = 256

type job struct {
	pusher *pusher
	lease  *queue.Lease
}

// workers runs every job at once. It reuses goroutines because a push needs a deep
// stack and a scratch, and growing them anew costs as much as signing it.
type workers struct {
	jobs    chan job
	idle    atomic.Int32
	running sync.WaitGroup
}

func (w *workers) run(j job) {
	select {
	case w.jobs <- j:
	default:
		w.running.Go(func() { w.work(j) })
	}
}

func (w *workers) work(j job) {
	in := newScratch()
	for more := true; more; {
		j.pusher.push(j.lease, in)
		j, more = job{}, false
		if w.idle.Add(1) <= maxIdleWorkers {
			j, more = <-w.jobs
		}
		w.idle.Add(-1)
	}
}

func (w *workers) stop() {
	close(w.jobs)
	w.running.Wait()
}
