package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// Settings are a queue's own. Zero means none, unless a field says otherwise.
type Settings struct {
	Paused              bool        `json:"paused"`
	Concurrency         int         `json:"concurrency"`
	Rate                *Rate       `json:"rate"`
	DelayMs             int64       `json:"delayMs"`
	VisibilityTimeoutMs int64       `json:"visibilityTimeoutMs"`
	Retry               RetryPolicy `json:"retry"`
	Debounce            *Debounce   `json:"debounce"`
	DedupeMs            int64       `json:"dedupeMs"`
	MaxDepth            int         `json:"maxDepth"`
	MaxMessageBytes     int         `json:"maxMessageBytes"` // 0 is the server's limit
	Notify              string      `json:"notify"`
	History             History     `json:"history"`
	// Limits names the shared limits that its leases draw on.
	Limits []string `json:"limits"`
	// ExpireAfterMs is the expiry of the messages that give none, counted from when they fall due.
	ExpireAfterMs int64 `json:"expireAfterMs"`
	// Maxsize is RSMQ's limit on a message, in UTF-16 units. Only its own routes judge by it.
	Maxsize int `json:"maxsize,omitzero"`
}

// Rate allows at most Limit deliveries in any window of PerMs.
type Rate struct {
	Limit int   `json:"limit"`
	PerMs int64 `json:"perMs"`
}

// Check accepts no rate, or one whose limit is at most the given one.
func (r *Rate) Check(most int) error { return r.checkAs("rate", most) }

func (r *Rate) checkAs(field string, most int) error {
	if r == nil {
		return nil
	}
	return cmp.Or(CheckRange(field+".limit", r.Limit, 1, most), CheckRange(field+".perMs", r.PerMs, 1, MaxWaitMs))
}

// Debounce holds a key's messages until it has been quiet, or its first has waited long enough.
type Debounce struct {
	QuietMs   int64  `json:"quietMs"`
	MaxWaitMs int64  `json:"maxWaitMs"` // 0 is no limit
	Keep      string `json:"keep"`      // "all" or "last"
}

// History bounds the done messages that a queue keeps.
type History struct {
	Count    int   `json:"count"`
	AgeMs    int64 `json:"ageMs"`
	MaxBytes int64 `json:"maxBytes"`
}

// MaxHeld is the most leases that one queue has out at once.
const MaxHeld = 100_000

// maxRate is the highest limit of a rate.
const maxRate = 1_000_000

// DefaultSettings are those of a new queue.
func (qs Queues) DefaultSettings() Settings {
	return Settings{
		VisibilityTimeoutMs: qs.cfg.VisibilityMs,
		Retry:               DefaultRetry,
		History:             History{Count: 1000, AgeMs: 7 * 24 * 3600 * 1000, MaxBytes: 16 << 20},
	}
}

func (s *Settings) check(queue string, serverMaxBytes int) error {
	err := cmp.Or(
		CheckRange("concurrency", s.Concurrency, 0, MaxHeld),
		CheckRange("delayMs", s.DelayMs, 0, MaxWaitMs),
		CheckRange("visibilityTimeoutMs", s.VisibilityTimeoutMs, 0, MaxWaitMs),
		s.Retry.check(),
		s.Rate.Check(maxRate),
		CheckRange("dedupeMs", s.DedupeMs, 0, MaxWaitMs),
		CheckRange("maxDepth", s.MaxDepth, 0, 1<<31-1),
		CheckRange("maxMessageBytes", s.MaxMessageBytes, 0, serverMaxBytes),
		CheckRange("history.count", s.History.Count, 0, 100_000),
		CheckRange("history.ageMs", s.History.AgeMs, 0, MaxWaitMs),
		CheckRange("history.maxBytes", s.History.MaxBytes, 0, 1<<40),
		CheckRange("expireAfterMs", s.ExpireAfterMs, 0, MaxWaitMs),
		checkLimitNames(s.Limits),
	)
	if s.Maxsize != 0 {
		err = cmp.Or(err, CheckRange("maxsize", s.Maxsize, 1024, 65536))
	}
	if d := s.Debounce; d != nil {
		d.Keep = cmp.Or(d.Keep, "all")
		err = cmp.Or(err,
			CheckRange("debounce.quietMs", d.QuietMs, 1, MaxWaitMs),
			CheckRange("debounce.maxWaitMs", d.MaxWaitMs, 0, MaxWaitMs),
			CheckChoice("debounce.keep", &d.Keep, "all", "last"))
	}
	if s.Notify == queue {
		return cmp.Or(err, Invalid("notify", "A queue cannot notify itself; name another queue."))
	} else if s.Notify != "" {
		err = cmp.Or(err, CheckName("notify", "Queue name", s.Notify))
	}
	return err
}

// rules gives the settings as the scripts read them.
func (s *Settings) rules() record.Rules {
	rate, debounce := cmp.Or(s.Rate, &Rate{}), cmp.Or(s.Debounce, &Debounce{})
	return record.Rules{
		Upgraded: len(s.Limits) > 0 || s.ExpireAfterMs > 0,
		Limits:   slices.Sorted(slices.Values(s.Limits)), ExpireAfterMs: s.ExpireAfterMs,
		Paused: s.Paused, MaxHeld: cmp.Or(s.Concurrency, MaxHeld), RateLimit: rate.Limit, RatePerMs: rate.PerMs,
		DelayMs: s.DelayMs, VisibilityMs: max(1, s.VisibilityTimeoutMs), MaxAttempts: s.Retry.MaxAttempts,
		QuietMs: debounce.QuietMs, MaxWaitMs: debounce.MaxWaitMs, Keep: debounce.Keep,
		DedupeMs: s.DedupeMs, MaxDepth: s.MaxDepth, MaxBytes: s.MaxMessageBytes, Maxsize: s.Maxsize, Notify: s.Notify,
		HistoryCount: s.History.Count, HistoryAgeMs: s.History.AgeMs, HistoryBytes: s.History.MaxBytes,
	}
}

// settingsFields are those of the operations in scripts/queue/settings.lua.
type settingsFields struct {
	Settings           string
	Rules              record.Rules
	Expected, BackupID string `wire:"optional"`
}

func (s *Settings) fields() settingsFields {
	return settingsFields{Settings: encodeJSON(s), Rules: s.rules()}
}

// encodeJSON is for the package's own plain structs, which always encode.
func encodeJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func decodeSettings(stored string) (Settings, error) {
	var s Settings
	if err := json.Unmarshal([]byte(stored), &s); err != nil {
		return s, fmt.Errorf("%w: the settings: %w", wire.ErrUnreadable, err)
	}
	return s, nil
}

// Configure changes a queue's settings, and declares it if needed. If others change them
// at the same time, edit runs again on theirs.
func (qs Queues) Configure(
	ctx context.Context, queue string, edit func(*Settings) error,
) (settings Settings, created bool, err error) {
	for {
		stats, err := qs.Stats(ctx, queue)
		missing := errors.Is(err, ErrNoQueue)
		if err != nil && !missing {
			return Settings{}, false, err
		}
		settings = stats.Settings
		if missing {
			settings = qs.DefaultSettings()
		}
		settings.Limits = slices.Clone(settings.Limits)
		if err := edit(&settings); err != nil {
			return settings, false, err
		}
		if err := settings.check(queue, qs.cfg.MaxMessageBytes); err != nil {
			return settings, false, err
		}

		if missing {
			created, err = qs.declare(ctx, queue, settings)
			if created || err != nil {
				return settings, created, err
			}
			continue
		}
		if err := qs.checkLimitsExist(ctx, settings.Limits, stats.Settings.Limits); err != nil {
			return settings, false, err
		}
		fields := settings.fields()
		fields.Expected = stats.storedSettings
		_, err = qs.doOne(ctx, commit.NewRequest(queue).Add("configure", fields), queue)
		if !errors.Is(err, errChanged) && !errors.Is(err, ErrNoQueue) {
			return settings, false, err
		}
	}
}
