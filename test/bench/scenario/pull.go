package scenario

import (
	"context"
	"net/http"

	"sluice/test/bench/load"
	"sluice/test/bench/report"
	"sluice/test/bench/system"
)

// warmQueue is apart from the main one, which a consumer that is still closing could take from.
const warmQueue = "warm-up"

type puller func(context.Context, load.Pull) error

func consume(t *Trial) error {
	c, err := t.drain(load.Flow{}, t.client.Consume)
	if err == nil {
		t.recordCost(c)
	}
	return err
}

// subscribe adds the client's CPU to Sluice's, because BullMQ's worker is its own client.
func subscribe(t *Trial) error {
	pull := t.client.Subscribe
	if t.system.Role == system.Peer {
		pull = func(_ context.Context, p load.Pull) error {
			work := fields{"count": p.Count, "concurrency": p.Held}
			return t.call(http.MethodPost, "/queues/"+p.Queue+"/work", work, nil)
		}
	}
	c, err := t.drain(inBatches, pull)
	if err == nil {
		c.cpu += c.clientCPU
		t.recordCost(c)
	}
	return err
}

// drain times the pulling of Count stored messages, after a warm-up.
func (t *Trial) drain(flow load.Flow, pull puller) (cost, error) {
	_, out, err := t.inThenOut(flow, pull)
	return out, err
}

// inThenOut stores Count messages and then pulls them all, after a warm-up, and times each half.
func (t *Trial) inThenOut(flow load.Flow, pull puller) (in, out cost, err error) {
	pass := func(queue string, count int) error {
		flow.Queues, flow.Count = []string{queue}, count
		if in, err = t.timePublish(flow); err != nil {
			return err
		}
		if err := t.instance.Quiesce(t.ctx); err != nil {
			return err
		}
		out, err = t.time(func() error { return pull(t.ctx, load.Pull{Queue: queue, Count: count, Held: concurrency}) })
		if err != nil {
			return err
		}
		return t.awaitDepths(queue, func(d depths) bool { return d == depths{} })
	}
	if err = pass(warmQueue, t.warmUpCount()); err == nil {
		err = pass(mainQueue, t.Count)
	}
	// A peer's own worker shows nothing to the ledger.
	sent, arrived := t.ledger.Totals()
	if err == nil && arrived > 0 {
		err = t.ledger.AwaitTotal(t.ctx, sent)
	}
	return in, out, err
}

func restRSMQ(t *Trial) error {
	for _, queue := range []string{warmQueue, mainQueue} {
		if err := t.callAt(t.instance.RSMQAddr, http.MethodPost, "/queues/"+queue, fields{}, nil); err != nil {
			return err
		}
	}
	in, out, err := t.inThenOut(load.Flow{RSMQ: true}, t.client.Receive)
	if err != nil {
		return err
	}
	t.record(report.More("Send", "/s"), in.rate(t.Count))
	t.record(report.More("Receive and delete", "/s"), out.rate(t.Count))
	t.record(cpuPerMessage, t.perMessage(in.cpu+out.cpu))
	return nil
}
