// Package provider knows how the senders of webhooks sign their requests and check a new URL.
package provider

// A Request is what a provider sent to a source.
type Request struct {
	Method  string
	Query   string // as it was written, without the "?"
	Headers []Header
	Body    []byte
	// Compressed is the body as it was sent, if it had to be inflated.
	Compressed []byte
}

// A Header has its name in lower case.
type Header struct{ Name, Value string }

// Header gives the first value of a header, whose name must be in lower case.
func (r *Request) Header(name string) string {
	for _, h := range r.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

// AllHeaders yields every header, in order.
func (r *Request) AllHeaders(yield func(name, value string) bool) {
	for _, h := range r.Headers {
		if !yield(h.Name, h.Value) {
			return
		}
	}
}
