// Package webhooks writes what Sluice sends: the envelope, its signature and the lease URL.
// What Sluice receives is in the packages source and provider.
package webhooks

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
)

// AppendEnvelope appends a lease as a target receives it by default. The payload is
// spliced in, because any JSON encoder would rewrite it.
func AppendEnvelope(b []byte, lease *queue.Lease, leaseURL string) []byte {
	b = AppendString(append(b, `{"queue":`...), lease.Queue)
	b = AppendString(append(b, `,"messageId":`...), lease.ID)
	b = AppendString(append(b, `,"consumerId":`...), lease.ConsumerID)
	return append(AppendDelivery(b, lease, leaseURL), '}')
}

// AppendDelivery appends the members that every kind of consumer receives, each after a comma.
func AppendDelivery(b []byte, lease *queue.Lease, leaseURL string) []byte {
	b = AppendContent(b, lease.Payload)
	b = strconv.AppendInt(append(b, `,"deliveryCount":`...), int64(lease.Deliveries), 10)
	b = strconv.AppendBool(append(b, `,"redelivered":`...), lease.Deliveries > 1)
	b = append(b, `,"key":`...)
	if lease.Key == "" {
		b = append(b, "null"...)
	} else {
		b = AppendString(b, lease.Key)
	}
	b = AppendOptions(b, &lease.Options)
	return AppendString(append(b, `,"leaseUrl":`...), leaseURL)
}

// AppendOptions appends those of a message's options that are set, each after a comma.
func AppendOptions(b []byte, options *queue.Options) []byte {
	if options.Group != "" {
		b = AppendString(append(b, `,"group":`...), options.Group)
	}
	if options.Priority != nil && *options.Priority != 0 {
		b = strconv.AppendInt(append(b, `,"priority":`...), int64(*options.Priority), 10)
	}
	if options.ExpiresAt != 0 {
		b = strconv.AppendInt(append(b, `,"expiresAt":`...), options.ExpiresAt, 10)
	}
	if options.KeepResult {
		b = append(b, `,"keepResult":true`...)
	}
	if options.Then != "" {
		b = AppendString(append(b, `,"then":`...), options.Then)
	}
	if options.Job != nil {
		b = AppendString(append(b, `,"job":{"id":`...), options.Job.ID)
		b = append(strconv.AppendInt(append(b, `,"total":`...), int64(options.Job.Total), 10), '}')
	}
	return b
}

// AppendString appends text as a JSON string.
func AppendString(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // it replaces invalid UTF-8, and the error only says so
	return b
}
