package queue

import (
	"cmp"
	"context"
	"slices"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
)

// A Verb is something that a holder can do with a lease. Each is an operation of the scripts.
type Verb string

// The verbs of every holder.
const (
	Ack      Verb = "ack"      // done
	Fail     Verb = "fail"     // spends an attempt; back after the retry wait, or after Ms if set
	Requeue  Verb = "requeue"  // back after Ms; spends nothing
	Bury     Verb = "dead"     // give up now
	Extend   Verb = "extend"   // still working, for Ms more; 0 is no deadline
	Bounce   Verb = "bounce"   // failed, but spends nothing: back at once, later ones after the retry wait
	Release  Verb = "release"  // handed back
	Withhold Verb = "withhold" // handed back before it reached its consumer, so that it counts as no delivery
	Lose     Verb = "lose"     // the holder's socket dropped
	// Answered keeps the Answer of a run that goes on, for the result. The lease stays as it is.
	Answered Verb = "answer"
)

// The verbs of a target's pusher.
const (
	Later      Verb = "later"       // accepted, to be settled within Ms
	Timeout    Verb = "timeout"     // unanswered; fails Ms after it was leased
	NotReached Verb = "not_reached" // the target was not reached
	Throttle   Verb = "throttle"    // hold the target for Ms, or back off if 0
	Gone       Verb = "gone"        // disable the target
	// Interrupt is for a push whose answer never came. Its run may be going on, so the lease is
	// held for as long as the target's runs take. It then fails, unless [Settlement.HungUp] is set.
	Interrupt Verb = "interrupt"
	// Misconfigure makes the target [TargetMisconfigured], with Advice. The message was not sent, and waits.
	Misconfigure Verb = "misconfigure"
	// Unconfirmed is the same for a message that was pushed. It goes dead, with Response as the reason.
	Unconfirmed Verb = "unconfirmed"
)

// UsualLength, as the Ms of [Extend], is the length that the lease was given for.
const UsualLength = -1

func (v Verb) leastMs() int64 {
	if v == Extend {
		return UsualLength
	}
	return 0
}

// public is what clients call the verb.
func (v Verb) public() string {
	if v == Bounce {
		return string(Requeue)
	}
	return string(v)
}

// A Settlement is a verb with what the attempt log should say of it.
type Settlement struct {
	Verb Verb
	Ms   int64
	// NewData, for Requeue, replaces the payload with this JSON.
	NewData string

	Verdict  string // the verb, if empty
	Status   int    // of the HTTP answer, if there was one
	Response string
	Advice   string // for the target's operator

	// Answer becomes the result, if the settlement ends a message that keeps one.
	Answer *Answer

	// HungUp, for Interrupt, means that it was the gateway that ended the push.
	HungUp bool
	// Blameless, for NotReached, means that the request was never written, or that the
	// answer cannot depend on the message. It never spends an attempt.
	Blameless bool

	subscription string // for Lose: the one that held the lease
	follower     bool   // it comes from [Followed.Settle]
}

// mayFail reports whether the settlement can lead to a retry wait.
func (s Settlement) mayFail() bool {
	switch s.Verb {
	case NotReached:
		return !s.Blameless
	case Interrupt:
		return !s.HungUp
	default:
		return s.Verb == Fail || s.Verb == Bounce || s.Verb == Timeout
	}
}

// verdict is what the attempt log calls the settlement.
func (s Settlement) verdict() string {
	switch {
	case s.Verdict != "":
		return s.Verdict
	case s.Verb == Withhold, s.Verb == Interrupt && s.HungUp:
		return string(Release)
	case s.Verb == Interrupt:
		return string(Fail)
	case s.Verb == Misconfigure:
		return string(TargetMisconfigured)
	}
	return string(s.Verb)
}

// Settle applies a verb to a lease. It fails with [ErrLeaseLost] once another lease
// holds the message, and with [ErrNotLeased] or [ErrNoMessage] if there is nothing left
// to settle; so repeating it is harmless.
func (ls Leases) Settle(ctx context.Context, lease LeaseID, how Settlement) (Receipt, error) {
	retryInMs, err := ls.prepare(ctx, lease, how)
	if err != nil {
		return Receipt{}, err
	}
	request := commit.NewRequest(lease.Queue)
	how.addTo(request, lease, retryInMs)
	return ls.change(ctx, request, lease.MessageID, how.Verb.public())
}

// prepare checks a settlement, and gives how long its message is to wait if that is a failure.
func (c *core) prepare(ctx context.Context, lease LeaseID, how Settlement) (retryInMs int64, err error) {
	err = cmp.Or(CheckRange("delayMs", how.Ms, how.Verb.leastMs(), MaxWaitMs), c.checkSize(how.NewData))
	switch {
	case err != nil || !how.mayFail():
		return 0, err
	case how.Verb == Fail && how.Ms > 0:
		return how.Ms, nil
	}
	return c.retryWait(ctx, lease, how.Verb)
}

// settleFields are those of leases.forHolder, in scripts/lease/leases.lua.
type settleFields struct {
	ID, Verdict string

	Token, Response, Advice, Subscription    string `wire:"optional"`
	Ms, RetryInMs                            int64  `wire:"optional"`
	Status                                   int    `wire:"optional"`
	UsualLength, HungUp, Blameless, Follower bool   `wire:"optional"`
	Answer                                   *record.Answer
}

func (s Settlement) addTo(r *commit.Request, lease LeaseID, retryInMs int64) {
	fields := &settleFields{
		ID: lease.MessageID, Token: lease.Token, Subscription: s.subscription,
		Verdict: s.verdict(), Status: s.Status, Response: Excerpt(s.Response), Advice: s.Advice,
		Ms: max(0, s.Ms), UsualLength: s.Ms == UsualLength, RetryInMs: retryInMs,
		HungUp: s.HungUp, Blameless: s.Blameless, Follower: s.follower,
	}
	payload := s.NewData
	if s.Answer != nil && s.Verb != Requeue {
		fields.Answer, payload = s.Answer.record()
	}
	if payload != "" {
		r.AddWithPayload(string(s.Verb), fields, payload)
	} else {
		r.Add(string(s.Verb), fields)
	}
}

// retryWait reads the policy afresh, so a change applies to the very next failure. It asks
// through the committer, since a settle must not wait for its turn behind searches.
func (c *core) retryWait(ctx context.Context, lease LeaseID, verb Verb) (int64, error) {
	request := commit.NewRequest(lease.Queue).Add("retryState", byID{lease.MessageID})
	result, err := c.doOnMessage(ctx, request, lease.MessageID, verb.public())
	if err != nil {
		return 0, err
	}
	m, messageErr := unpackMessage(lease.Queue, result.Message)
	settings, settingsErr := decodeSettings(result.Settings)
	if err := cmp.Or(messageErr, settingsErr); err != nil {
		return 0, err
	}
	failures := m.Spent + 1
	if verb == Bounce {
		failures = m.bounces
	}
	if failures == 0 {
		return 0, nil
	}
	return m.Retry.Apply(settings.Retry).wait(failures), nil
}

// settleEach ends leases of one queue in the same way, and counts those that were still held.
func (c *core) settleEach(ctx context.Context, queue string, leases []LeaseID, how Settlement) (int, error) {
	count := 0
	for some := range slices.Chunk(leases, MaxBatch) {
		request := commit.NewRequest(queue)
		for _, lease := range some {
			how.addTo(request, lease, 0)
		}
		accepted, err := c.countAccepted(ctx, request)
		count += accepted
		if err != nil {
			return count, err
		}
	}
	return count, nil
}
