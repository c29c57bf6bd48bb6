package importer_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/queue"
	"sluice/queue/importer"
	"sluice/test/redistest"
	"sluice/test/rig/child"
)

// The commands, with the real rsmq package and a real gateway, are tested in test/rsmq.
func TestMain(m *testing.M) { redistest.Main(m) }

// A fixture is one RSMQ queue, "jobs", and the destination of its messages.
type fixture struct {
	importer.RSMQ
	t *testing.T

	stored  []string
	refused []string
	// after runs once a batch is stored. Its error stands for a lost answer.
	after func() error
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	options, err := redis.ParseURL(redistest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	options.ReadTimeout = child.Patience // one reply is 10 MiB
	f := &fixture{t: t, after: func() error { return nil }}
	f.RSMQ = importer.RSMQ{Redis: redis.NewClient(options), Namespace: redistest.Prefix(t) + "[*"}
	t.Cleanup(func() { _ = f.Redis.Close() })
	f.do("SADD", "QUEUES", "jobs")
	return f
}

func (f *fixture) do(command, key string, args ...any) {
	f.t.Helper()
	if err := f.Redis.Do(f.t.Context(), append([]any{command, f.Namespace + ":" + key}, args...)...).Err(); err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) send(id, body string, dueAt int64) {
	f.do("HSET", "jobs:Q", id, body)
	f.do("ZADD", "jobs", dueAt, id)
}

func (f *fixture) left() []string {
	return f.Redis.ZRange(f.t.Context(), f.Namespace+":jobs", 0, -1).Val()
}

func (f *fixture) refuse(_, id, _ string) { f.refused = append(f.refused, id) }

func (f *fixture) run() ([]importer.Tally, error) {
	return (&importer.Import{From: f.RSMQ, To: f, Refused: f.refuse}).Run(f.t.Context())
}

func (*fixture) Create(context.Context, string, importer.Settings) (bool, error) { return true, nil }

func (*fixture) Holds(context.Context, string, queue.Draft) (bool, error) {
	return false, errors.New("an RSMQ id needs no comparison")
}

func (f *fixture) Store(_ context.Context, _ string, drafts []queue.Draft) ([]error, error) {
	outcomes := make([]error, len(drafts))
	for i, draft := range drafts {
		switch {
		case draft.Payload.Bytes == `"unwanted"`:
			outcomes[i] = errors.New("unwanted")
		case slices.Contains(f.stored, draft.ID):
			outcomes[i] = queue.ErrExists
		default:
			f.stored = append(f.stored, draft.ID)
		}
	}
	if err := f.after(); err != nil {
		return nil, err
	}
	return outcomes, nil
}

func TestFailedRunsLoseNothingAndKeepTheOrder(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			var movable, staying []string
			for i := range 1500 {
				id, body := fmt.Sprintf("%04d", i), "fine"
				// The later seeds leave more than a batch behind.
				if random.IntN(5) < int(seed) {
					body, staying = []string{"unwanted", "\xff"}[random.IntN(2)], append(staying, id)
				} else {
					movable = append(movable, id)
					if random.IntN(300) == 0 {
						body = strings.Repeat("heavy", 300_000)
					}
				}
				f.send(id, body, int64(i/3))
			}
			failures := 5
			f.after = func() error {
				if failures == 0 || random.IntN(2) == 0 {
					return nil
				}
				failures--
				return errors.New("the answer was lost")
			}

			for {
				f.refused = nil
				if _, err := f.run(); err == nil {
					break
				} else if !strings.Contains(err.Error(), "the answer was lost") {
					t.Fatal(err)
				}
			}
			slices.Sort(f.refused)
			if !slices.Equal(f.stored, movable) || !slices.Equal(f.left(), staying) ||
				!slices.Equal(f.refused, staying) {
				t.Errorf("stored %d of %d; of %d, left %d and reported %d",
					len(f.stored), len(movable), len(staying), len(f.left()), len(f.refused))
			}
		})
	}
}

func TestAMessageTooLargeToSendBlocksNoOther(t *testing.T) {
	f := newFixture(t)
	f.send("vast", strings.Repeat("\x00", 10<<20), 1) // six times that as JSON
	f.send("small", "a", 2)
	_, err := f.run()
	if err != nil || !slices.Equal(f.stored, []string{"small"}) || !slices.Equal(f.refused, []string{"vast"}) {
		t.Errorf("stored %q and reported %q: %v", f.stored, f.refused, err)
	}
}

func TestAConsumerThatFinishesMeanwhileHidesNoMessage(t *testing.T) {
	f, later := newFixture(t), time.Now().Add(time.Hour).UnixMilli()
	f.send("held", "a", later)
	f.do("HSET", "jobs:Q", "held:rc", 1)
	for i := range 1200 {
		f.send(fmt.Sprint(i), "b", later+1)
	}
	f.after = func() error {
		if len(f.stored) > 500 {
			f.do("ZREM", "jobs", "held")
		}
		return nil
	}
	if tallies, err := f.run(); err != nil || len(f.stored) != 1200 {
		t.Errorf("got %+v, %v", tallies, err)
	}
}

func TestAnAnnouncementWakesAFollowerThatNeverPolls(t *testing.T) {
	f := newFixture(t)
	f.do("DEL", "QUEUES") // so that the look at the start finds nothing
	f.send("broken", "\xff", 1)
	f.send("sound", "a", 2)
	ctx, stop := context.WithTimeout(t.Context(), child.Patience)
	defer stop()
	f.after = func() error {
		stop()
		return nil
	}
	ended := make(chan error)
	go func() {
		follower := importer.Follower{From: f.RSMQ, To: f, Refused: f.refuse, Logger: slog.New(slog.DiscardHandler)}
		ended <- follower.Run(ctx)
	}()

	// An announcement is lost until the follower has subscribed.
	for repeat := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-repeat {
		f.do("PUBLISH", "rt:jobs", 2)
	}
	err := <-ended
	if err != nil || !slices.Equal(f.stored, []string{"sound"}) || !slices.Equal(f.left(), []string{"broken"}) {
		t.Errorf("stored %q and left %q: %v", f.stored, f.left(), err)
	}
}
