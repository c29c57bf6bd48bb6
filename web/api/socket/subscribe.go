package socket

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/intake"
	"sluice/webhooks"
)

// A hello is a client's first frame, checked.
type hello struct {
	consumerID string
	prefetch   int
	resumes    bool // it named its leases, even if there were none
	leases     []queue.LeaseID
}

type readyFrame struct {
	Type       string   `json:"type"`
	Queue      string   `json:"queue"`
	ConsumerID string   `json:"consumerId"`
	Prefetch   int      `json:"prefetch"`
	Resumed    []string `json:"resumed,omitzero"`
}

func (s *socket) handleHello(frame []byte) {
	h, err := s.readHello(frame)
	if err != nil {
		s.sendError(protocolError(`First frame must be {"action":"hello", ...}. %v`, err), "")
		return
	}
	s.subscribe(h)
}

func (s *socket) readHello(frame []byte) (h hello, err error) {
	var body struct {
		api.ConsumerFields
		Action string              `json:"action"`
		Leases intake.Each[string] `json:"leases"`
		// Clients from before TheMQ 3.3 send this. A socket's leases have no deadline.
		VisibilityMs int64 `json:"visibilityTimeoutMs"`
	}
	body.Leases.Limit = queue.MaxBatch
	if err := intake.Decode(frame, &body); err != nil {
		return h, err
	}
	if body.Action != "hello" {
		return h, queue.Invalid("action", `Invalid input: expected "hello"`)
	}
	h.resumes = body.Leases.Members != nil
	for _, token := range body.Leases.Members {
		// A token that is not for this queue is simply not resumed.
		lease, err := s.api.Leases.Parse(token.Value)
		if err == nil && lease.Queue == s.queue {
			h.leases = append(h.leases, lease)
		}
	}
	h.consumerID, h.prefetch, err = body.Read(s.api.Pulls)
	return h, err
}

// subscribe attaches the socket to its queue, sends the backlog, and then says ready.
//
// TheMQ's n8n trigger drops messages that reach it in the same read as ready. So unless
// the hello shows another client, deliveries stop after the backlog until the client
// answers a ping sent after ready, which proves that read to be over.
func (s *socket) subscribe(h hello) {
	s.consumerID = h.consumerID
	s.awaitingPong.Store(!h.resumes)
	s.server.claimName(s)
	s.tracker.begin(h, time.Now())

	backlog := true
	subscription, err := s.api.Broker.Leases.Subscribe(context.Background(), s.queue, queue.Subscriber{
		ID:     h.consumerID,
		Cap:    h.prefetch,
		Resume: h.leases,
		Room: func() int {
			paused := !backlog && s.awaitingPong.Load()
			backlog = false
			if paused || !s.hasRoom() {
				return 0
			}
			return h.prefetch
		},
		Deliver: func(leases []queue.Lease) { s.deliver(s.tracker.admit(s.fit(leases), time.Now())) },
		Ended:   s.subscriptionEnded,
	})
	if err != nil {
		s.end(s.refuseSubscriber(err))
		return
	}
	s.subscription = subscription

	ready := readyFrame{Type: "ready", Queue: s.queue, ConsumerID: h.consumerID, Prefetch: h.prefetch}
	if !h.resumes {
		s.send(ready)
		s.conn.sendBarrier()
		return
	}
	s.tracker.resume(slices.DeleteFunc(subscription.Held(), func(lease queue.LeaseID) bool {
		return !slices.Contains(h.leases, lease)
	}), time.Now())
	ready.Resumed = append([]string{}, subscription.Resumed...)
	s.send(ready)
}

func (s *socket) hasRoom() bool {
	return !s.superseded.Load() && !s.api.Draining() && s.conn.hasRoom() && s.tracker.hasRoom() && s.hasMemory()
}

func (s *socket) subscriptionEnded(err error) {
	if errors.Is(err, queue.ErrNoQueue) {
		s.end(closeQueueDeleted)
	} else {
		s.end(s.refuseSubscriber(err))
	}
}

// deliver sends leases to the client. It never blocks.
func (s *socket) deliver(leases []*queue.Lease) {
	if len(leases) == 0 {
		return
	}
	s.conn.deliver(len(leases), func(i int) []byte {
		frame := s.api.AppendLease(append(s.frameBuffer, `{"type":"message",`...), leases[i], s.origin)
		frame = append(webhooks.AppendString(append(frame, `,"consumerId":`...), s.consumerID), '}')
		s.frameBuffer = resetBuffer(frame)
		return frame
	})
}

// deliverWithheld sends those of the leases that have not ended while they waited.
func (s *socket) deliverWithheld(leases []*queue.Lease) {
	if len(leases) == 0 {
		return
	}
	s.deliver(slices.DeleteFunc(leases, func(lease *queue.Lease) bool {
		return !s.subscription.Stands(context.Background(), lease)
	}))
	s.wake() // they may have taken all the room
}

// endWaits does what the tracker has put off until now.
func (s *socket) endWaits() {
	if s.subscription == nil {
		return
	}
	now := time.Now()
	leases, acks := s.tracker.expire(now)
	s.deliverWithheld(leases)
	s.applyAcks(acks)
	if s.tracker.needsPruning() {
		s.tracker.prune(s.subscription.Held(), now)
	}
}
