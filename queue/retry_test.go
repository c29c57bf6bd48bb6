package queue

import (
	"slices"
	"testing"
)

func TestRetryWaits(t *testing.T) {
	for _, c := range []struct {
		name   string
		policy RetryPolicy
		want   []int64 // after failures 1, 2, 3 and 5,000
	}{
		{"fixed stays put",
			RetryPolicy{Strategy: "fixed", BaseMs: 100, MaxMs: 900}, []int64{100, 100, 100, 100}},
		{"linear grows by the base",
			RetryPolicy{Strategy: "linear", BaseMs: 100, MaxMs: 900}, []int64{100, 200, 300, 900}},
		{"exponential grows by the factor",
			RetryPolicy{Strategy: "exponential", BaseMs: 100, MaxMs: 950, Factor: 3}, []int64{100, 300, 900, 950}},
		{"a base above the maximum wins",
			RetryPolicy{Strategy: "exponential", BaseMs: 100, MaxMs: 10, Factor: 2}, []int64{100, 100, 100, 100}},
		{"a base of zero never waits",
			RetryPolicy{Strategy: "exponential", MaxMs: 900, Factor: 2}, []int64{0, 0, 0, 0}},
	} {
		got := []int64{c.policy.wait(1), c.policy.wait(2), c.policy.wait(3), c.policy.wait(5000)}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestJitterSpreadsWaitsUpwardsWithinItsFraction(t *testing.T) {
	waits := make([]int64, 200)
	for i := range waits {
		waits[i] = DefaultRetry.wait(1)
	}
	if least, most := slices.Min(waits), slices.Max(waits); least < 5000 || most > 6000 || least == most {
		t.Errorf("waits run from %d to %d, want a spread within 5000 to 6000", least, most)
	}
}
