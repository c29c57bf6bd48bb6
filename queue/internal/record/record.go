// Package record declares what a queue stores, and how a call begins. It is the one declaration for both languages:
// `go generate` writes the same layouts to scripts/lib/records.lua.
//
// The order of a record's fields, the names of a table's, and the names of the keys are all part
// of the stored format. Times are epoch milliseconds by the store's clock.
package record

import (
	"strings"

	"sluice/queue/internal/wire"
)

//go:generate go run ./generate ../../scripts/lib/records.lua

// Never is the time that does not come: the largest whole number that Lua holds exactly.
const Never = 1<<53 - 1

// A Queue is the record of a queue's counts and clocks.
type Queue struct {
	CreatedAt, ConfiguredAt int64

	Ready                        int
	Blocked                      int // of the ready, those that wait behind their key
	Delayed, Unacked, Dead, Done int

	Published, Delivered, Acked, Requeued, Deleted, Updated, Failed, Died int64

	RateFreeAt int64
	RateUsed   int // the leases in the rate limit's log

	Serial     int64 // orders everything that happens in the queue
	Revision   int64 // moves when a target changes
	SweepAt    int64
	GraceUntil int64 // no lease expires before this
	WrittenAt  int64

	DoneBytes                int64
	Seen, Targets, Schedules int
	RestoredFrom             string // the id of the last backup whose restore ended here

	Upgrades
}

// Upgrades are the counts of an upgraded queue. A stored record may end before them, and they are then zero.
type Upgrades struct {
	Grouped   int   // of the leasable, those that their group lists
	Limited   int   // of those, the ones whose group waits for a limit
	PlainTurn int64 // the turn of the messages that no group lists
	// RecheckUpTo is the rank up to which the limited groups are to be looked at again, since a limit has changed.
	RecheckUpTo    int64
	LimitsRevision int64 // the sum of its limits' revisions when that was last done

	Results     int
	ResultBytes int64
	OpenJobs    int

	Expired int64 // of those that died, the ones that were too late
}

// Rules is the table of a queue's settings, as the scripts need them.
type Rules struct {
	Paused       bool
	Restoring    bool `wire:"optional"`
	MaxHeld      int
	RateLimit    int
	RatePerMs    int64
	DelayMs      int64
	VisibilityMs int64
	MaxAttempts  int
	QuietMs      int64
	MaxWaitMs    int64
	Keep         string
	DedupeMs     int64
	MaxDepth     int
	MaxBytes     int
	Maxsize      int
	Notify       string
	HistoryCount int
	HistoryAgeMs int64
	HistoryBytes int64

	Upgraded      bool     `wire:"optional"` // see scripts/queue/settings.lua
	Limits        []string `wire:"optional"` // sorted
	ExpireAfterMs int64    `wire:"optional"`
}

// UpgradedMark begins the stored rules of an upgraded queue. It is the one byte that MessagePack never uses.
const UpgradedMark = "\xc1"

// Pack gives the rules as they are stored.
func (r Rules) Pack() string {
	if r.Upgraded {
		return UpgradedMark + wire.Pack(r)
	}
	return wire.Pack(r)
}

// UnpackRules reads what [Rules.Pack] gives.
func UnpackRules(packed string) (r Rules, err error) {
	err = wire.Unpack(strings.TrimPrefix(packed, UpgradedMark), &r)
	return r, err
}

// A Message is the record of a message, without its payload.
type Message struct {
	ID, State string
	// Rank and Serial are its position in its state's index. Rank is when it falls due, when its
	// lease expires, or when it ended. It is 0 while the message is ready.
	Rank, Serial int64

	Key     string
	Place   int64 // orders its key's line; 0 until it joins
	Blocked bool  // it is in line, and not the head

	PayloadID string
	Size      int

	CreatedAt, UpdatedAt, AvailableAt, FirstLeasedAt int64
	Deliveries, Spent                                int

	// Its last lease, which began at UpdatedAt.
	Token, ConsumerID string
	Renewed           bool

	Log   string // items of [Attempt], oldest first
	Notes Notes  `wire:"optional"`
}

// Notes is the table of what most messages lack.
type Notes struct {
	Form        string `wire:"optional"` // of its payload, unless that is JSON
	WebhookID   string `wire:"optional"` // the one that it had before a restore
	Event       bool   `wire:"optional"` // it tells of an event in another queue
	Retry       string `wire:"optional"` // its own retry policy, as JSON
	MaxAttempts *int   // of that policy

	Since          int64 `wire:"optional"` // when it began to wait under debounce
	Hurried        bool  `wire:"optional"` // it is not to wait for debounce any longer
	Sealed         bool  `wire:"optional"` // debounce no longer applies to it
	MergedAtSerial int64 `wire:"optional"` // the queue's serial when others were merged into it

	Later   *int64 // how long its target has to settle it
	RetryIn *int64 // the retry wait that follows if its lease expires
	Adopter string `wire:"optional"` // the subscription that took its lease over
	Run     *Run
	// Unanswered is why its lease is held though nobody waits for the answer: see scripts/target/unanswered.lua.
	Unanswered string `wire:"optional"`

	Losses   int   `wire:"optional"` // how often its holder has vanished
	Bounces  int   `wire:"optional"`
	MissedAt int64 `wire:"optional"` // when its push last failed to reach a target

	Group          string `wire:"optional"`
	Priority       *int
	ExpiresAt      int64  `wire:"optional"`
	ExpireAfterMs  *int64 // set if its expiry moves with its due time; 0 is never
	InheritsExpiry bool   `wire:"optional"` // its ExpireAfterMs is the queue's
	KeepResult     bool   `wire:"optional"`
	ThenQueue      string `wire:"optional"`
	Publisher      string `wire:"optional"` // who gave it its data, if it keeps its result
	Job            *Membership
	Answer         *Answer // to the attempt that is under way
}

// NeedUpgrade reports whether only an upgraded queue can hold a message with these notes, which may be nil.
func (n *Notes) NeedUpgrade() bool {
	return n != nil && (n.IsGrouped() || n.ExpiresAt != 0 || n.ExpireAfterMs != nil || n.KeepResult)
}

// IsGrouped reports whether the message's group lists it while it is leasable.
func (n *Notes) IsGrouped() bool { return n.Group != "" || n.GroupRank() != PlainRank }

// PlainRank is the rank, within a group, of priority 0. A higher priority has a lower rank.
const PlainRank = 100

// GroupRank is the message's rank within its group.
func (n *Notes) GroupRank() int {
	if n.Priority == nil {
		return PlainRank
	}
	return PlainRank - *n.Priority
}

// A Group is the record of one group's messages in a queue. scripts/group/groups.lua explains it.
type Group struct {
	Ready, Running int
	Turn           int64
	Ranks          []int  // pairs of a rank and how many leasable messages have it, in order
	LimitedUntil   int64  `wire:"optional"`
	LimitedBy      string `wire:"optional"`
}

// A Run is the table of what is known of the work that a lease began. scripts/lease/follow.lua explains it.
type Run struct {
	Token         string // of that lease
	Followed      bool
	State         string `wire:"optional"`
	ExecutionURL  string `wire:"optional"`
	ExtendedUntil int64  `wire:"optional"` // the deadline that applies once it is no longer followed
	LeftBy        string `wire:"optional"` // the gateway that has just stopped following it
}

// ExecutionMark goes between an attempt's response and the URL of its execution. They share a
// field because the items of a log have no header, and so cannot grow.
const ExecutionMark = "\n\u2063Execution: "

// LogLength is how many attempts a message's log keeps.
const LogLength = 20

// UnreadablePayload is the reason that a message is dead if its payload cannot be read.
const UnreadablePayload = "Its payload is missing from the store, or fails its checksum."

// An Attempt is an item of a message's log.
type Attempt struct {
	At                  int64
	ConsumerID, Verdict string
	Status              int
	DurationMs          int64
	Response            string
}

// A Member is an item of the payload into which debounce has merged messages.
type Member struct{ MessageID, Form, Bytes string }

// A Line is the table of one key's due messages.
type Line struct {
	Head     string
	Size     int
	Latest   string `wire:"optional"` // under debounce, the newest message
	LatestAt int64  `wire:"optional"` // and when the key was last heard from
}

// Kept is an item of a history page's contents.
type Kept struct {
	Position  int // in the page, from 1
	PayloadID string
	Bytes     int64
}

// A Consumer is the record of anything that holds leases.
type Consumer struct {
	ID          string
	Held        int
	Cap         *int  // nil unless it is listed; 0 is no cap
	ListedUntil int64 `wire:"optional"`
}

// A Target is the record of a consumer that is pushed to. scripts/target/health.lua explains its health.
type Target struct {
	Consumer
	Revision int64

	Paused, Gone, Down, Unsettled bool
	HoldUntil                     int64
	Suspect                       string `wire:"optional"`
	LastError                     string
	LastErrorAt                   int64
	Advice                        string

	RateFreeAt          int64
	RateUsed, RateLimit int
	RatePerMs           int64

	Unreached   int
	UnreachedAt int64
	Lapses      int
	BackoffMs   int64
	Probe       string `wire:"optional"`
	SucceededAt int64

	// A stored record may end before any of these.
	Misconfigured   bool  `wire:"optional"` // it says why the target is Gone
	EditedAt        int64 `wire:"optional"`
	TimeoutMs       int64 `wire:"optional"` // the longest that a run is taken to last; Never if there is no limit
	RunMs           int64 `wire:"optional"` // how long its longer runs have recently taken
	RunEndedAt      int64 `wire:"optional"`
	UnansweredUntil int64 `wire:"optional"` // when the last lease that is held for an unanswered push ends
	EarlyProbeAt    int64 `wire:"optional"` // see scripts/target/probes.lua
}

// A Schedule is the table of a schedule.
type Schedule struct {
	Name, Spec       string
	Revision, NextAt int64
	LastID           string `wire:"optional"`
	LastAt           int64  `wire:"optional"`
}

// An Event is the table of something that waits in the outbox.
type Event struct{ Type, MessageID, Key, Target, Reason string }

// A Sample is an item of a trend: the queue's totals at the start of a period.
type Sample struct{ At, Published, Acked, Failed, Backlog int64 }

// A Span is a trend that every queue records, in a field of its own hash.
type Span struct {
	Field    string
	PeriodMs int64
	Periods  int
}

// The spans.
var (
	Recent = Span{Field: "recent", PeriodMs: 10_000, Periods: 90}
	Day    = Span{Field: "day", PeriodMs: 900_000, Periods: 96}
	Spans  = []Span{Recent, Day}
)

// A Lock is the item that keeps calls off a queue while it is checked or repaired.
type Lock struct {
	Owner     string
	ExpiresAt int64
}
