package faults_test

import (
	"fmt"
	"slices"
	"sync"
)

var overload = fault{"a burst of large batches", 1, afterOutage, (*trial).sendBurst}

// sendBurst sends many full batches at once, while every slot of two queues is held open. If their
// renewals wait behind the batches, their leases expire, and the ledger sees the cap and the order break.
func (r *trial) sendBurst() {
	const batchSize, ledgerMessages = 1000, 4
	// Every batch upserts the same filler, so the work is real but leaves no backlog to deliver.
	filler := make([]string, batchSize-ledgerMessages)
	for i := range filler {
		filler[i] = fmt.Sprintf(`{"id":"%s%d","upsert":true,"delayMs":%d,"data":0}`, fillerPrefix, i, aDayMs)
	}

	held := []*workload{narrowQueue, socketQueue}
	r.putTarget(narrowQueue, 0)
	release := r.hold(held...)
	for _, w := range held {
		r.await("every slot of "+w.queue+" to fill", func() bool { return r.ledger.progressOf(w).open >= w.cap })
	}

	sent, _ := r.ledger.totals()
	var burst sync.WaitGroup
	for i := range *burstSize {
		// Batches that are sent at once have no order, so each has a key of its own.
		keys := slices.Repeat([]string{fmt.Sprint("burst-", sent, "-", i)}, ledgerMessages)
		w := held[i%len(held)]
		burst.Go(func() { r.publishBatch(r.balance(), w, keys, filler...) })
	}
	burst.Wait()
	release()
	r.putTarget(narrowQueue, pushTimeout)

	// These queues have few slots. The time that they take over the burst's own messages is no outage.
	for _, w := range held {
		r.await(w.queue+" to deliver the burst", func() bool { return r.ledger.progressOf(w).backlog <= 10*w.batch })
	}
}
