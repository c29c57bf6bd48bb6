package ui

import (
	"cmp"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/webhooks/source"
)

// A tone is a class of the style sheet.
type tone string

const (
	bad   tone = "bad"
	warn  tone = "warn"
	good  tone = "good"
	busy  tone = "busy"
	quiet tone = "quiet"
)

// A badge is a word in its colour.
type badge struct {
	Word string
	Tone tone
}

var states = map[queue.State]badge{
	queue.Ready: {"Ready", quiet}, queue.Delayed: {"Delayed", quiet}, queue.Unacked: {"Running", busy},
	queue.Dead: {"Dead", bad}, queue.Done: {"Done", good}, queue.Deleted: {"Deleted", quiet},
}

func stateWord(state queue.State) badge { return states[state] }

var targetStates = map[queue.TargetState]badge{
	queue.TargetActive:        {"Active", good},
	queue.TargetThrottled:     {"Throttled", warn},
	queue.TargetPaused:        {"Paused", warn},
	queue.TargetDown:          {"Down", bad},
	queue.TargetGone:          {"Gone", bad},
	queue.TargetMisconfigured: {"Misconfigured", bad},
}

var connectionStates = map[string]badge{
	dispatch.ConnectionActive:        {"Active", good},
	dispatch.ConnectionDown:          {"Down", bad},
	dispatch.ConnectionMisconfigured: {"Misconfigured", bad},
}

var verdicts = map[string]badge{
	"ack":           {"Succeeded", good},
	"later":         {"Accepted for later", busy},
	"requeue":       {"Requeued", quiet},
	"release":       {"Handed back", quiet},
	"fail":          {"Failed", bad},
	"dead":          {"Given up", bad},
	"not_reached":   {"Not reached", bad},
	"gone":          {"Target gone", bad},
	"unconfirmed":   {"Outcome unknown", bad},
	"misconfigured": {"Not sent", bad},
	"throttled":     {"Throttled", warn},
	"timeout":       {"No answer in time", warn},
	"expired":       {"Lease expired", warn},
	"lost":          {"Lease lost", warn},
	"too_late":      {"Too late", bad},
	"unreadable":    {"Unreadable in the store", bad},
}

func verdictOf(name string) badge { return cmp.Or(verdicts[name], badge{name, quiet}) }

var outcomes = map[source.Outcome]badge{
	source.Accepted:  {"Accepted", good},
	source.Duplicate: {"Duplicate", quiet},
	source.Filtered:  {"Filtered", warn},
	source.Failed:    {"Failed", bad},
	source.Refused:   {"Refused", bad},
	source.Answered:  {"Answered", busy},
}

func outcomeOf(outcome source.Outcome) badge { return outcomes[outcome] }
