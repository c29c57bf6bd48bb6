package dispatch

import (
	"strings"

	"sluice/dispatch/n8n"
	"sluice/queue"
)

// A reply is what the answer to a followed push would have meant by itself.
type reply struct {
	Verb      queue.Verb `json:"verb"`
	Verdict   string     `json:"verdict"`
	Ms        int64      `json:"ms,omitzero"`
	Status    int        `json:"status,omitzero"`
	Response  string     `json:"response,omitzero"`
	Advice    string     `json:"-"`
	Blameless bool       `json:"blameless,omitzero"`

	// ByN8n means that the answer is whole, and not a proxy's word that it got none.
	ByN8n bool `json:"byN8n,omitzero"`
	// Binding means that it stands even if the run succeeds: the workflow chose it, or doneWhen is false.
	Binding bool `json:"binding,omitzero"`

	final *queue.Settlement // set if there is nothing to follow
	// answer is for the message's result. It is nil if that keeps none, and once it is stored.
	answer *queue.Answer
}

// replyTo reads the answer to a followed push.
func (e *endpoint) replyTo(a answer, traits n8n.Traits) *reply {
	how := e.settlement(a)
	obeyed := a.header.Get("Sluice-Action") != ""
	switch {
	case obeyed && how.Verb != queue.Later, !a.written, isStartUpPage(a):
		return &reply{final: &how, answer: how.Answer}
	case isRunSkipped(a):
		how.Verb, how.Verdict, how.Advice = acked.verb, acked.name, ""
		return &reply{final: &how, answer: how.Answer}
	case how.Verb == queue.Unconfirmed:
		how.Verb, how.Verdict, how.Response = acked.verb, acked.name, e.redactor.Replace(string(a.body))
	}

	r := &reply{
		Verb: how.Verb, Verdict: how.Verdict, Ms: how.Ms, Status: how.Status, Response: queue.Excerpt(how.Response),
		Blameless: how.Blameless, ByN8n: a.status != 0 && a.err == nil && !isProxyError(a),
	}
	if r.ByN8n && how.Verb != queue.Later {
		r.answer = a.result
	}
	if a.is2xx() {
		r.Binding = r.ByN8n && a.doneWhen != nil && !a.doneWhen.holds && how.Verb == queue.Fail
	} else {
		r.Binding, r.Advice = r.ByN8n && traits.ChoosesAnswer && !isN8nError(a), how.Advice
	}
	return r
}

// answerFor gives what the run's settlement must bring for the result.
func (r *reply) answerFor(verb queue.Verb) *queue.Answer {
	switch {
	case r != nil && (r.ByN8n || r.final != nil) && mayEndMessage(verb):
		return r.answer
	case verb == queue.Ack:
		return lostAnswer
	}
	return nil
}

// isTaken reports whether n8n said that it took the push. An error in a stream says no less,
// since the workflow may have gone on after it.
func (r *reply) isTaken() bool {
	return r.ByN8n && (r.Status/100 == 2 || r.Verb == queue.Ack || r.Verb == queue.Later)
}

// isRefusal reports whether n8n said that the run failed, or that it would not begin one.
func (r *reply) isRefusal() bool { return r.ByN8n && !r.isTaken() }

// ranToItsEnd is true of the 500 that n8n also gives if the last node has an error, and the run went on to succeed.
func (r *reply) ranToItsEnd() bool { return strings.Contains(r.Response, errorInWorkflow) }

func (r *reply) kind() n8n.Answer {
	switch {
	case r == nil || !r.ByN8n:
		return n8n.NoAnswer
	case r.isTaken():
		return n8n.Taken
	}
	return n8n.Refused
}

func (r *reply) settlement() queue.Settlement {
	return queue.Settlement{
		Verb: r.Verb, Verdict: r.Verdict, Ms: r.Ms, Status: r.Status, Response: r.Response, Advice: r.Advice,
		Blameless: r.Blameless,
	}
}
