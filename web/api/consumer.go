package api

import (
	"cmp"
	"strconv"

	"sluice/queue"
	"sluice/web/intake"
	"sluice/webhooks"
)

// This file has what consumers over REST share with those of package socket.

// ConsumerFields say who is asking, in a consume or in a socket's hello.
type ConsumerFields struct {
	ConsumerID intake.Optional[string] `json:"consumerId"`
	Prefetch   intake.Optional[int]    `json:"prefetch"`
}

// Read checks the fields, and fills in those that are absent.
func (f *ConsumerFields) Read(defaults PullConfig) (consumerID string, prefetch int, err error) {
	consumerID = f.ConsumerID.Value
	if !f.ConsumerID.Given {
		consumerID = queue.NewConsumerID()
	}
	prefetch = valueOr(f.Prefetch, defaults.Prefetch)
	err = cmp.Or(queue.CheckConsumerID(consumerID), queue.CheckRange("prefetch", prefetch, 1, queue.MaxBatch))
	return consumerID, prefetch, err
}

// AppendLease appends the members of a delivery, as both transports have them.
func (a *API) AppendLease(b []byte, lease *queue.Lease, origin string) []byte {
	b = webhooks.AppendString(append(b, `"id":`...), lease.ID)
	b = webhooks.AppendString(append(b, `,"queue":`...), lease.Queue)
	b = webhooks.AppendDelivery(b, lease, a.Leases.URL(origin, lease.LeaseID()))
	return strconv.AppendInt(append(b, `,"visibleAt":`...), lease.VisibleAt, 10)
}

// A RequeueBody has the options of a requeue by id.
type RequeueBody struct {
	delay
	Data intake.Raw `json:"data"`
}

// Settlement checks the options.
func (b *RequeueBody) Settlement() (queue.Settlement, error) {
	how := queue.Settlement{Verb: queue.Requeue, NewData: string(b.Data)}
	ms, err := b.ms()
	if ms != nil {
		how.Ms = *ms
	}
	return how, err
}

// Requeued is the reply to a requeue by id.
type Requeued struct {
	ID          string      `json:"id"`
	Queue       string      `json:"queue"`
	Requeued    bool        `json:"requeued"`
	State       queue.State `json:"state"`
	AvailableAt int64       `json:"availableAt"`
	Deliveries  int         `json:"deliveries"`
}

// RequeuedOf gives the reply for a receipt.
func RequeuedOf(queueName string, receipt queue.Receipt) Requeued {
	return Requeued{receipt.ID, queueName, true, receipt.State, receipt.AvailableAt, receipt.Deliveries}
}
