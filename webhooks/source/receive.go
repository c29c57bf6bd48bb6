package source

import (
	"context"
	"crypto/subtle"
	"net/http"
	"time"

	"sluice/queue/budget"
	"sluice/webhooks/content"
	"sluice/webhooks/expression"
	"sluice/webhooks/provider"
)

// An Outcome is what became of a request. One that was split takes the first that any of its members had.
type Outcome string

// The outcomes. All but Answered are counted.
const (
	Refused   Outcome = "refused"
	Failed    Outcome = "failed" // stored dead
	Accepted  Outcome = "accepted"
	Duplicate Outcome = "duplicate"
	Filtered  Outcome = "filtered"
	Answered  Outcome = "answered" // a handshake or a probe, which is no event
)

// A Result is what to tell the provider.
type Result struct {
	Outcome Outcome
	// Reply is nil if the provider takes any answer.
	Reply   *provider.Reply
	Headers map[string]string
	// Awaited is set in place of Reply if the caller is to get the result of a message.
	Awaited *Awaited

	reason   string // why it was not accepted
	missesID bool
}

// A Caller is the connection on which a request came. An error from either function refuses the request.
type Caller struct {
	// ReadBody fills in the request's body. It is called only if the URL is a source's.
	ReadBody func() error
	// PrepareToWait is called before a message is stored whose result the caller is to get.
	PrepareToWait func() error
}

// Receive stores a copy of a request, or of each of its members, for each route that wants it.
// With an error, some copies may be stored; a repeat of the request stores the rest.
func (s *Service) Receive(
	ctx context.Context, name, slug string, r *provider.Request, caller Caller,
) (result Result, err error) {
	rc, found, err := s.receivers.Get(ctx, name)
	if err != nil {
		return result, err
	}
	if !found || subtle.ConstantTimeCompare([]byte(slug), []byte(rc.Slug)) != 1 {
		return result, &NotFoundError{name}
	}
	if err = caller.ReadBody(); err == nil {
		result, err = s.receive(ctx, rc, r, caller)
	}
	if err != nil {
		result = Result{Outcome: Refused, reason: err.Error()}
	}
	if result.Outcome != Answered {
		now := time.Now().UnixMilli()
		s.counter.count(rc, r, result, now)
		s.recent.add(rc, r, result.Outcome, now)
	}
	return result, err
}

func (s *Service) receive(ctx context.Context, rc *receiver, r *provider.Request, caller Caller) (Result, error) {
	if isProbe(r) {
		return Result{Outcome: Answered}, nil
	}
	scope, decoded, err := s.read(rc, r)
	if err != nil {
		return Result{}, err
	}
	defer decoded.Release()

	answer, err := rc.provider.Answer(r, scope)
	if err == nil && (answer == nil || !answer.Unsigned) {
		err = rc.provider.Verify(r, scope, time.Now())
	}
	if err != nil {
		return Result{}, err
	}
	if answer != nil {
		err := s.keepToken(ctx, rc, answer.Token)
		return Result{Outcome: Answered, Reply: &answer.Reply, Headers: answer.Headers}, err
	}

	var reply *provider.Reply
	if !rc.Reply.IsResult() {
		reply = rc.provider.ReplyTo(scope)
	}
	members, err := rc.membersOf(scope)
	if err != nil {
		return Result{}, err
	}
	if countCopies(members) == 0 {
		return Result{Outcome: Filtered, Reply: reply, reason: whyFiltered(members)}, nil
	}
	if rc.Reply.IsResult() {
		if err := caller.PrepareToWait(); err != nil {
			return Result{}, err
		}
	}
	payloads, err := s.addPayloads(rc, r, scope.Body.Format, members)
	if err != nil {
		return Result{}, err
	}
	defer payloads.Release()
	decoded.Release() // the scope is no longer needed, and the store may take long
	result, err := s.store(ctx, rc, r, members)
	result.Reply, result.missesID = reply, rc.missesID(members)
	return result, err
}

// isProbe holds when a provider tries a new URL, a chat program previews it, or a browser asks whether it may post.
func isProbe(r *provider.Request) bool {
	isBareGet := r.Method == http.MethodGet && r.Path == "" && r.Query == "" && len(r.Body) == 0
	return isBareGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
}

// read waits for the memory that decoding may take.
func (s *Service) read(rc *receiver, r *provider.Request) (*expression.Scope, *budget.Reservation, error) {
	memory, err := reserve(s.budget.Expressions, content.Cost(r.Body, rc.decoding))
	if err != nil {
		return nil, nil, err
	}
	return r.Scope(content.Read(r.Header("content-type"), r.Body, rc.decoding), &rc.compiler), memory, nil
}

func reserve(share *budget.Share, bytes int) (*budget.Reservation, error) {
	if bytes <= budget.Free {
		return nil, nil
	}
	return share.Reserve(bytes)
}

func whyFiltered(members []member) string {
	if len(members) == 0 {
		return "split gave an empty list"
	}
	return "no route's condition was true"
}
