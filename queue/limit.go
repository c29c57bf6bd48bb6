package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
	"sluice/queue/scripts"
)

// MaxLimitsOfQueue is how many limits one queue can name.
const MaxLimitsOfQueue = 4

// noQueue is where the operations on limits go. No queue can have this name.
const noQueue = ""

// An Allowance is how many leases may be out at once, and how often one may begin. Zero means no bound.
type Allowance struct {
	Concurrency int   `json:"concurrency"`
	Rate        *Rate `json:"rate"`
}

// LimitSettings are a limit's allowance for all its queues together, and that for each group.
type LimitSettings struct {
	Allowance
	PerGroup Allowance `json:"perGroup"`
}

// Check refuses numbers that are out of range.
func (s LimitSettings) Check() error { return cmp.Or(s.check(""), s.PerGroup.check("perGroup.")) }

func (a Allowance) check(fieldPrefix string) error {
	return cmp.Or(
		CheckRange(fieldPrefix+"concurrency", a.Concurrency, 0, MaxHeld), a.Rate.checkAs(fieldPrefix+"rate", maxRate))
}

// numbers gives the allowance as the scripts read it.
func (a Allowance) numbers() (concurrency, rateLimit, ratePerMs int64) {
	rate := cmp.Or(a.Rate, &Rate{})
	return cmp.Or(int64(a.Concurrency), record.Never), cmp.Or(int64(rate.Limit), record.Never), rate.PerMs
}

// CheckLimitName checks the name of a limit.
func CheckLimitName(name string) error { return CheckName("name", "Limit name", name) }

func checkLimitNames(names []string) error {
	if len(names) > MaxLimitsOfQueue {
		return Invalid("limits", "A queue can name at most %d limits.", MaxLimitsOfQueue)
	}
	for i, name := range names {
		if err := CheckName("limits", "Limit name", name); err != nil {
			return err
		}
		if slices.Contains(names[:i], name) {
			return Invalid("limits", "Limit '%s' is named twice.", name)
		}
	}
	return nil
}

// refuseIfSharded turns the store's refusal of the limits' keys into one of the setting that needed them.
func refuseIfSharded(field string, err error) error {
	if !errors.Is(err, scripts.ErrCrossSlot) {
		return err
	}
	return Invalid(field, "This Redis is sharded, and a limit must be in one slot with all its queues. "+
		"Give REDIS_KEY_PREFIX a hash tag, such as {sluice}. A gateway does not see the keys under another prefix, "+
		"so export the queues first and import them afterwards.")
}

// checkLimitsExist refuses the names that are new to a queue and are not those of limits.
func (c *core) checkLimitsExist(ctx context.Context, names, had []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(had, name) })
	if len(names) == 0 {
		return nil
	}
	found, err := c.readLimits(ctx, names)
	if err != nil {
		return refuseIfSharded("limits", err)
	}
	for _, name := range names {
		if found[name].IsMissing {
			return Invalid("limits", "There is no limit named '%s'; create it first.", name)
		}
	}
	return nil
}

// Save creates or replaces a limit. It applies at once, and the leases that are out count against it.
func (ls Limits) Save(ctx context.Context, name string, settings LimitSettings) (created bool, err error) {
	err = cmp.Or(CheckLimitName(name), settings.Check())
	if err != nil {
		return false, err
	}
	// A read finds out whether the store can hold limits, where a failed call would be tried again for ever.
	if _, err := ls.readLimits(ctx, []string{name}); err != nil {
		return false, refuseIfSharded("", err)
	}
	rules := record.LimitRules{Settings: encodeJSON(settings)}
	rules.Concurrency, rules.RateLimit, rules.RatePerMs = settings.numbers()
	rules.GroupConcurrency, rules.GroupRateLimit, rules.GroupRatePerMs = settings.PerGroup.numbers()
	fields := struct {
		Name  string
		Rules record.LimitRules
	}{name, rules}
	result, err := ls.doOne(ctx, commit.NewRequest(noQueue).Add("saveLimit", fields), name)
	return result.Outcome == "created", err
}

// Delete removes a limit. It fails with [ErrLimitInUse] while a queue names it.
func (ls Limits) Delete(ctx context.Context, name string) error {
	if _, err := ls.find(ctx, name); err != nil {
		return err
	}
	return ls.doUntilFinished(ctx, noQueue, "deleteLimit", byName{name}, name)
}
