package source

import (
	"iter"
	"slices"
	"strings"

	"sluice/queue"
	"sluice/queue/budget"
	"sluice/webhooks"
	"sluice/webhooks/content"
	"sluice/webhooks/provider"
)

const (
	// memberBytes is what a member costs beside its payload, until the store has answered.
	memberBytes = 2 << 10
	// A part is held twice: as JSON, and in its payload.
	partCopies = 2
)

// addPayloads lays out for the store each member that a queue wants. The parts of a request
// each repeat its headers, so it first waits for their memory.
func (s *Service) addPayloads(
	rc *receiver, r *provider.Request, format content.Format, members []member,
) (memory *budget.Reservation, err error) {
	head := webhooks.StoredHead(format, r.Method, r.Query, rc.keptHeaders(r))
	total := 0
	for _, m := range members {
		if m.part != nil {
			total += len(head) + len(m.part)
		}
	}
	if err := rc.checkTotalSize(total); err != nil {
		return nil, err
	}
	if memory, err = reserve(s.budget.Batches, partCopies*total+countCopies(members)*memberBytes); err != nil {
		return nil, err
	}
	var partHeaders []provider.Header
	if total > 0 {
		partHeaders = rc.headersOfParts(r)
	}
	for i := range members {
		m := &members[i]
		switch {
		case m.part != nil:
			m.payload = rc.payloadOfPart(r, partHeaders, m.part)
		case len(m.copies) > 0:
			m.payload = payloadOf(head, r.Body)
		}
	}
	return memory, nil
}

func payloadOf(head, body []byte) queue.Payload {
	return queue.Payload{Form: queue.Request, Bytes: string(head) + string(body)}
}

// headersOfParts describes a part as JSON, and leaves out the headers that hold only for the whole body.
func (rc *receiver) headersOfParts(r *provider.Request) []provider.Header {
	headers := []provider.Header{{Name: "content-type", Value: "application/json"}}
	for name, value := range rc.keptHeaders(r) {
		if !rc.isSignature(name) && !strings.HasPrefix(name, "content-") && !strings.HasSuffix(name, "digest") {
			headers = append(headers, provider.Header{Name: name, Value: value})
		}
	}
	return headers
}

func (rc *receiver) payloadOfPart(r *provider.Request, headers []provider.Header, body []byte) queue.Payload {
	if rc.provider.IsMeta() {
		headers = append(slices.Clip(headers), rc.provider.MetaSignature(body))
	}
	part := provider.Request{Headers: headers}
	return payloadOf(webhooks.StoredHead(content.Format{Kind: content.JSON}, r.Method, r.Query, part.AllHeaders), body)
}

func (rc *receiver) isSignature(header string) bool {
	return strings.Contains(header, "signature") || strings.Contains(header, "hmac") ||
		rc.provider.HoldsSignature(header)
}

// keptHeaders yields the headers that are worth passing on and safe to store.
func (rc *receiver) keptHeaders(r *provider.Request) iter.Seq2[string, string] {
	hopOnly := strings.FieldsFunc(strings.ToLower(r.Header("connection")), func(r rune) bool {
		return r == ',' || r == ' '
	})
	return func(yield func(string, string) bool) {
		for _, h := range r.Headers {
			isSecret := webhooks.IsCredential(h.Name) || rc.provider.HoldsSecret(h.Name)
			dropped := isSecret || describesHop(h.Name) || slices.Contains(hopOnly, h.Name)
			if !dropped && !yield(h.Name, h.Value) {
				return
			}
		}
	}
}

// describesHop reports whether a header is about the way here. A target's own proxy would
// believe those that proxies add, and with them anyone could choose their address or path.
func describesHop(name string) bool {
	switch name {
	case "host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect",
		"content-length", "content-encoding", "accept-encoding",
		"forwarded", "via", "cdn-loop", "x-real-ip", "true-client-ip", "x-original-url", "x-rewrite-url",
		"x-http-method-override":
		return true
	}
	return slices.ContainsFunc([]string{"proxy-", "x-forwarded-", "cf-", "sluice-"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}
