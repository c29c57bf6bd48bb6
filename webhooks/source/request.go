package source

import (
	"iter"
	"slices"
	"strings"

	"sluice/queue"
	"sluice/webhooks"
	"sluice/webhooks/provider"
)

// providerHeaders yields the headers that are worth passing on and safe to store.
func providerHeaders(r *provider.Request) iter.Seq2[string, string] {
	hopOnly := strings.FieldsFunc(strings.ToLower(r.Header("connection")), func(r rune) bool {
		return r == ',' || r == ' '
	})
	return func(yield func(string, string) bool) {
		for _, h := range r.Headers {
			dropped := describesHop(h.Name) || isCredential(h.Name) || slices.Contains(hopOnly, h.Name)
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

// credentialEndings are how the names of headers and fields that hold a credential end.
var credentialEndings = []string{
	"authorization", "auth", "cookie", "token", "secret", "password", "apikey", "api-key", "api_key", "auth-key",
	"access-key", "secret-key",
}

func isCredential(name string) bool {
	endsIn := func(ending string) bool { return strings.HasSuffix(name, ending) }
	return slices.ContainsFunc(credentialEndings, endsIn) && !strings.HasSuffix(name, "idempotency-token")
}

// payloadOf lays a request out for the store, in the form [queue.Request]. The body comes
// last and untouched, so a search finds text in it:
//
//	kind SP method SP query LF
//	name ":" value LF           (for each header)
//	LF
//	body
func payloadOf(r *provider.Request, k webhooks.Kind) queue.Payload {
	size := len(k) + len(r.Method) + len(r.Query) + len(r.Body) + 4
	for _, h := range r.Headers {
		size += len(h.Name) + len(h.Value) + 2
	}
	var b strings.Builder
	b.Grow(size)
	line := func(parts ...string) {
		for _, part := range parts {
			b.WriteString(strings.ReplaceAll(part, "\n", " "))
		}
		b.WriteByte('\n')
	}
	line(string(k), " ", r.Method, " ", r.Query)
	for name, value := range providerHeaders(r) {
		line(name, ":", value)
	}
	line()
	b.Write(r.Body)
	return queue.Payload{Form: queue.Request, Bytes: b.String()}
}
