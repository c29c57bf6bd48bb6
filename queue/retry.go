package queue

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/go-json-experiment/json"
)

// A RetryPolicy says how often, and how soon, a failed message runs again.
type RetryPolicy struct {
	MaxAttempts int     `json:"maxAttempts"` // counts the first; 0 is unlimited
	Strategy    string  `json:"strategy"`
	BaseMs      int64   `json:"baseMs"`
	MaxMs       int64   `json:"maxMs"`
	Factor      float64 `json:"factor"`
	Jitter      Jitter  `json:"jitter"`
}

// DefaultRetry is the policy of a new queue.
var DefaultRetry = RetryPolicy{
	MaxAttempts: 10, Strategy: "exponential", BaseMs: 5000, MaxMs: 3_600_000, Factor: 2, Jitter: defaultJitter,
}

// Jitter is the largest fraction by which chance lengthens a wait.
type Jitter float64

const defaultJitter = 0.2

// UnmarshalJSON also takes true and false, for the default and for none.
func (j *Jitter) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "null":
	case "true":
		*j = defaultJitter
	case "false":
		*j = 0
	default:
		if json.Unmarshal(text, (*float64)(j)) != nil {
			return Invalid("", "Invalid input: expected a number from 0 to 1, true or false")
		}
	}
	return nil
}

func (p *RetryPolicy) check() error {
	return cmp.Or(
		CheckRange("retry.maxAttempts", p.MaxAttempts, 0, 1_000_000),
		CheckChoice("retry.strategy", &p.Strategy, "fixed", "linear", "exponential"),
		CheckRange("retry.baseMs", p.BaseMs, 0, MaxWaitMs),
		CheckRange("retry.maxMs", p.MaxMs, 0, MaxWaitMs),
		CheckRange("retry.factor", p.Factor, 1, 100),
		CheckRange("retry.jitter", float64(p.Jitter), 0, 1),
	)
}

// wait gives the milliseconds to wait after the nth failure. It is never below BaseMs.
func (p RetryPolicy) wait(n int) int64 {
	ms := float64(p.BaseMs)
	switch {
	case ms == 0:
		return 0
	case p.Strategy == "linear":
		ms *= float64(n)
	case p.Strategy == "exponential":
		ms *= math.Pow(p.Factor, float64(n-1))
	}
	ms *= 1 + float64(p.Jitter)*rand.Float64()
	return int64(min(ms, float64(max(p.MaxMs, p.BaseMs))))
}

// A RetryOverride is one message's own policy. What it leaves out comes from the queue's.
type RetryOverride struct {
	MaxAttempts *int     `json:"maxAttempts,omitzero"`
	Strategy    *string  `json:"strategy,omitzero"`
	BaseMs      *int64   `json:"baseMs,omitzero"`
	MaxMs       *int64   `json:"maxMs,omitzero"`
	Factor      *float64 `json:"factor,omitzero"`
	Jitter      *Jitter  `json:"jitter,omitzero"`
}

// Apply gives the policy with the override's fields in place. A nil override changes nothing.
func (o *RetryOverride) Apply(p RetryPolicy) RetryPolicy {
	if o == nil {
		return p
	}
	return RetryPolicy{
		MaxAttempts: *cmp.Or(o.MaxAttempts, &p.MaxAttempts),
		Strategy:    *cmp.Or(o.Strategy, &p.Strategy),
		BaseMs:      *cmp.Or(o.BaseMs, &p.BaseMs),
		MaxMs:       *cmp.Or(o.MaxMs, &p.MaxMs),
		Factor:      *cmp.Or(o.Factor, &p.Factor),
		Jitter:      *cmp.Or(o.Jitter, &p.Jitter),
	}
}

func (o *RetryOverride) check() error {
	if o == nil {
		return nil
	}
	policy := o.Apply(DefaultRetry)
	err := policy.check()
	if o.Strategy != nil {
		o.Strategy = &policy.Strategy
	}
	return err
}

func decodeOverride(stored string) *RetryOverride {
	if stored == "" {
		return nil
	}
	var o RetryOverride
	if json.Unmarshal([]byte(stored), &o) != nil {
		return nil
	}
	return &o
}
