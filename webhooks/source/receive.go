package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr"

	"sluice/queue"
	"sluice/webhooks"
	"sluice/webhooks/provider"
)

// dedupeWindow is how long a source remembers an id.
const dedupeWindow = 24 * time.Hour

// An Outcome is what became of a request.
type Outcome string

// The outcomes. All but Answered are counted.
const (
	Accepted  Outcome = "accepted"
	Duplicate Outcome = "duplicate"
	Filtered  Outcome = "filtered"
	Refused   Outcome = "refused"
	Answered  Outcome = "answered" // a challenge or a probe, which is no event
)

// A Reply is what to tell the provider, with status 200.
type Reply struct {
	Outcome Outcome
	// Verbatim means that the provider reads the reply's body, which must be Text alone.
	Verbatim bool
	Text     string
}

// An inlet is a source made ready to receive.
type inlet struct {
	Source
	verifier *provider.Verifier
	needs    needs
	id, key  *expression
	whens    []*expression // one for each route
}

func newInlet(source Source) (_ *inlet, err error) {
	in := &inlet{Source: source, whens: make([]*expression, len(source.Routes))}
	for i, route := range source.Routes {
		if in.whens[i], err = in.needs.compile(fmt.Sprintf("routes.%d.when", i), route.When, expr.AsBool()); err != nil {
			return nil, err
		}
	}
	if in.id, err = in.needs.compile("id", source.ID); err != nil {
		return nil, err
	}
	if in.key, err = in.needs.compile("key", source.Key); err != nil {
		return nil, err
	}
	if source.Verify != nil {
		in.verifier, err = provider.NewVerifier(*source.Verify)
	}
	if in.uses("slack") {
		in.needs.body = in.needs.body.add([]any{"type"}).add([]any{"challenge"})
	}
	return in, err
}

func (in *inlet) uses(scheme string) bool { return in.Verify != nil && in.Verify.Scheme == scheme }

// Receive stores a copy of a request for each route that wants it. It calls readBody to
// fill in the body only if the URL is a source's. With an error, some copies may be
// stored; a repeat of the request stores the rest.
func (s *Service) Receive(ctx context.Context, name, slug string, r *provider.Request, readBody func() error) (reply Reply, err error) {
	in, found, err := s.inlets.Get(ctx, name)
	if err != nil {
		return reply, err
	} else if !found || subtle.ConstantTimeCompare([]byte(slug), []byte(in.Slug)) != 1 {
		return reply, &NotFoundError{name}
	}
	if err = readBody(); err == nil {
		reply, err = s.receive(ctx, in, r)
	}
	if err != nil {
		reply.Outcome = Refused
	}
	if reply.Outcome != Answered {
		s.tally.count(&in.Source, reply.Outcome, r, err)
	}
	// Slack shows any body to the user who typed a command.
	reply.Verbatim = reply.Verbatim || in.uses("slack")
	return reply, err
}

func (s *Service) receive(ctx context.Context, in *inlet, r *provider.Request) (Reply, error) {
	switch {
	// Providers probe a new URL, and chat programs preview one.
	case r.Method == http.MethodHead, r.Method == http.MethodGet && r.Query == "" && len(r.Body) == 0:
		return Reply{Outcome: Answered}, nil
	case in.uses("slack") && provider.IsSlackCertificateCheck(r):
		return Reply{Outcome: Answered}, nil
	case r.Method == http.MethodGet && in.uses("meta"):
		challenge, err := in.Verify.MetaChallenge(r)
		return Reply{Outcome: Answered, Verbatim: true, Text: challenge}, err
	case in.verifier != nil:
		if err := in.verifier.Verify(r, time.Now()); err != nil {
			return Reply{}, err
		}
	}

	k, scope := in.read(r)
	if body, _ := scope.Body.(map[string]any); in.uses("slack") && body["type"] == "url_verification" {
		challenge, _ := body["challenge"].(string)
		return Reply{Outcome: Answered, Verbatim: true, Text: challenge}, nil
	}
	copies := in.route(scope)
	if len(copies) == 0 {
		return Reply{Outcome: Filtered}, nil
	}
	outcome, err := s.store(ctx, in, r, in.draft(payloadOf(r, k), scope), copies)
	return Reply{Outcome: outcome}, err
}

// read decodes as much of a request as the expressions need.
func (in *inlet) read(r *provider.Request) (k webhooks.Kind, s *scope) {
	s = &scope{}
	k, s.Body = readBody(r.Header("content-type"), r.Body, in.needs.body)
	if in.needs.headers {
		s.Headers = webhooks.JoinHeaders(r.AllHeaders)
	}
	if in.needs.query {
		s.Query, _ = webhooks.ParseQuery(r.Query) // a field that cannot be read is missing
	}
	return k, s
}

// A destination is a queue that gets a copy: a dead one, if its condition failed.
type destination struct {
	queue   string
	failure error
}

// route names each queue once, however many routes lead to it.
func (in *inlet) route(s *scope) (all []destination) {
	for i, route := range in.Routes {
		holds, err := in.whens[i].holds(s)
		earlier := slices.IndexFunc(all, func(d destination) bool { return d.queue == route.Queue })
		switch {
		case earlier >= 0 && holds:
			all[earlier].failure = nil
		case earlier < 0 && (holds || err != nil):
			all = append(all, destination{route.Queue, err})
		}
	}
	return all
}

func (in *inlet) draft(payload queue.Payload, s *scope) queue.Draft {
	id, idErr := in.id.text(s)
	key, keyErr := in.key.text(s)
	draft := queue.Draft{Payload: payload, Key: fit(key), Skip: true, Past: in.deadFrom(cmp.Or(idErr, keyErr))}
	if id != "" {
		// Two providers may both count from 1.
		draft.ID, draft.DedupeMs = fit(in.Name+":"+id), dedupeWindow.Milliseconds()
	}
	return draft
}

func (in *inlet) deadFrom(failure error) *queue.Past {
	if failure == nil {
		return nil
	}
	reason := fmt.Sprintf("Source '%s': %v.", in.Name, failure)
	return &queue.Past{Dead: true, Reason: reason, Attempts: []queue.Attempt{{At: time.Now().UnixMilli(), Verdict: "dead", Response: reason}}}
}

// fit replaces text that cannot be an id or a key with its digest.
func fit(text string) string {
	if utf8.ValidString(text) && utf8.RuneCountInString(text) <= queue.MaxIDLength {
		return text
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

func (s *Service) store(ctx context.Context, in *inlet, r *provider.Request, draft queue.Draft, all []destination) (Outcome, error) {
	if draft.ID != "" || len(all) == 1 {
		return s.publish(ctx, in, draft, all)
	}
	// With no id from the provider, only the content shows that a request is a retry.
	fingerprint := fingerprintOf(in.Name, r)
	id, err := s.unfinished.take(ctx, fingerprint)
	if err != nil {
		return Refused, err
	}
	draft.ID, draft.DedupeMs = cmp.Or(id, queue.NewID()), dedupeWindow.Milliseconds()
	outcome, err := s.publish(ctx, in, draft, all)
	if err != nil && (id != "" || outcome == Accepted || errors.Is(err, queue.ErrUnavailable)) {
		err = errors.Join(err, s.unfinished.keep(ctx, fingerprint, draft.ID))
	}
	return outcome, err
}

// publish stores the copies at once, so that they share a round trip. The outcome is
// Accepted if any was new, even with an error.
func (s *Service) publish(ctx context.Context, in *inlet, draft queue.Draft, all []destination) (outcome Outcome, err error) {
	results := make([]queue.Result, len(all))
	publishOne := func(i int) {
		draft := draft
		draft.Past = cmp.Or(in.deadFrom(all[i].failure), draft.Past)
		results[i].Receipt, results[i].Err = s.broker.Publish(ctx, all[i].queue, draft)
	}
	var others sync.WaitGroup
	for i := 1; i < len(all); i++ {
		others.Go(func() { publishOne(i) })
	}
	publishOne(0)
	others.Wait()

	outcome = Duplicate
	for _, result := range results {
		if err = cmp.Or(err, result.Err); result.Err == nil && !result.Skipped {
			outcome = Accepted
		}
	}
	return outcome, err
}
