package record

// The hash [Limits] has these three fields for each limit, each packed after the limit's name.
const (
	LimitRulesField  = "rules"
	LimitStateField  = "state"
	LimitQueuesField = "queues" // the set of the queues that name it
)

// LimitRules is the table of a limit's settings, as the scripts need them. A count of [Never] is no limit.
type LimitRules struct {
	Settings                                         string // the JSON that users see
	Concurrency, RateLimit, RatePerMs                int64
	GroupConcurrency, GroupRateLimit, GroupRatePerMs int64
}

// LimitState is what gateways read of the table of a limit's use. scripts/limit explains the whole.
type LimitState struct {
	Users     map[string]LimitUser // by queue
	RateUsed  int64
	OldestUse int64 // by the limit's own clock, which is ahead of the store's by SkewMs
	SkewMs    int64
}

// A LimitUser is a queue that has leases under a limit, or waits for a place.
type LimitUser struct{ Held, Wanted, Reserved int }

// GroupSeparator joins a limit's name, which has no control character, and a group in a field of [LimitGroups].
const GroupSeparator = "\n"

// A GroupUse is the record of what one group has of a limit.
type GroupUse struct {
	Held     map[string]int // by queue
	RateUsed int
	Waiting  []string // the queues in which it is limited
}
