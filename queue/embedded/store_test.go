package embedded

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script gives a script whose function has this body.
func script(body string) *scripts.Script {
	source := "return function(KEYS, ARGV) " + body + " end"
	return &scripts.Script{Name: "test", Source: func() string { return source }}
}

var oneCommand = script(`
	local reply = redis.call(unpack(ARGV))
	if ARGV[1] == "HSCAN" then return reply[2] end
	if type(reply) == "number" then return {} end
	if type(reply) ~= "table" then reply = { reply } end
	for i = 1, #reply do reply[i] = reply[i] or "(none)" end
	return reply`)

func do(words ...string) scripts.Call {
	return scripts.Call{Script: oneCommand, Keys: words[1:2], Args: words}
}

func readOnly(call scripts.Call) scripts.Call {
	call.ReadOnly = true
	return call
}

func want(t *testing.T, got []string, wanted ...string) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Errorf("got %.100q, want %.100q", got, wanted)
	}
}

func run(t *testing.T, s *Store, calls ...scripts.Call) []string {
	t.Helper()
	s.Run(t.Context(), calls)
	last := calls[len(calls)-1]
	if last.Err != nil {
		t.Fatal(last.Err)
	}
	return last.Reply
}

func fill(t *testing.T, s *Store, n int) {
	t.Helper()
	var calls []scripts.Call
	for i := range n {
		calls = append(calls, do("HSET", "things", strconv.Itoa(i), strings.Repeat("x", 100)))
	}
	run(t, s, calls...)
}

func TestAValueMayGrowPastALeafAndShrinkAgain(t *testing.T) {
	dir := t.TempDir()
	values := []string{"small", strings.Repeat("a", 1<<20), strings.Repeat("b", largeValue), "small again"}
	for _, value := range values {
		s := open(t, dir)
		run(t, s, do("HSET", "things", "name", value))
		_ = s.Close()
		s = open(t, dir)
		got := run(t, s, do("HGETALL", "things"))
		if !slices.Equal(got, []string{"name", value}) {
			t.Fatalf("stored %.20q, read %.20q", value, got)
		}
		_ = s.Close()
	}
}

func TestAScriptThatFailsDoesNotTakeTheOthersWithIt(t *testing.T) {
	s := open(t, t.TempDir())
	failing := scripts.Call{Script: script(`redis.call("HSET", "things", "b", "2") error("no")`)}
	calls := []scripts.Call{do("HSET", "things", "a", "1"), failing, do("HGETALL", "things")}
	got := run(t, s, calls...)
	if calls[1].Err == nil || !slices.Equal(got, []string{"a", "1"}) {
		t.Fatalf("got %q after a script that gave %v", got, calls[1].Err)
	}
}

func TestAKeyIsUnlinkedInTheTransactionThatChangedIt(t *testing.T) {
	s := open(t, t.TempDir())
	large := strings.Repeat("x", 8000)
	for i := range 20 {
		run(t, s, do("HSET", "things", strconv.Itoa(i), large))
	}
	run(t, s, do("HSET", "things", "3", large+"y"), do("UNLINK", "things"))
	must(t, s.Check())
}

func TestTrashIsErasedALittleAtATime(t *testing.T) {
	s := open(t, t.TempDir())
	fill(t, s, 2*trashStep+10)
	s.stop()
	s.emptier.Wait()
	run(t, s, do("UNLINK", "things"), do("HSET", "things", "new", "1"))
	steps := 0
	for more := true; more; steps++ {
		want(t, run(t, s, do("HGETALL", "things")), "new", "1")
		var err error
		more, err = s.eraseSome()
		must(t, err)
	}
	var left []string
	must(t, s.db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			left = append(left, string(name))
			return nil
		})
	}))
	want(t, left, versionBucket, string(bucketName("things", 1)))
	if steps != 3 {
		t.Errorf("it took %d steps, want 3", steps)
	}
}

func TestAReadOnlyCallDoesNotWaitForAWriter(t *testing.T) {
	s := open(t, t.TempDir())
	run(t, s, do("HSET", "things", "a", "1"))
	s.writing.Lock()
	defer s.writing.Unlock()
	tx, err := s.db.Begin(true)
	must(t, err)
	defer func() { must(t, tx.Rollback()) }()

	var readers sync.WaitGroup
	for range 3 * maxReaders {
		readers.Go(func() {
			calls := []scripts.Call{readOnly(do("HSETNX", "things", "a", "2")), readOnly(do("HGETALL", "things"))}
			s.Run(t.Context(), calls)
			if calls[0].Err != nil {
				t.Errorf("the probe for room gave %v", calls[0].Err)
			}
			want(t, calls[1].Reply, "a", "1")
		})
	}
	readers.Wait()
}

func TestAReadOnlyCallMayNotWrite(t *testing.T) {
	s := open(t, t.TempDir())
	run(t, s, do("HSET", "things", "a", "1"))
	for _, command := range []string{
		"HSET things a 2", "HSETNX things b 2", "HDEL things a", "ZADD set 0 a", "ZREM set a", "UNLINK things",
	} {
		call := readOnly(do(strings.Fields(command)...))
		for _, calls := range [][]scripts.Call{{call}, {call, do("HSET", "others", "a", "1")}} {
			s.Run(t.Context(), calls)
			if !strings.Contains(fmt.Sprint(calls[0].Err), "read-only") {
				t.Errorf("%s, among %d calls, gave %v", command, len(calls), calls[0].Err)
			}
		}
	}
	want(t, run(t, s, do("HGETALL", "things")), "a", "1")
}

func TestASecondProcessIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Fatalf("got %v", err)
	}
}

// The check is stricter than bbolt's own, and must still pass every tree that bbolt builds.
func TestADeepTreeThatGrowsAndShrinksPassesTheCheck(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		var calls []scripts.Call
		for range 1 + random.IntN(3) {
			adding := random.IntN(2) == 0
			words := []string{"ZREM", "set"}
			if adding {
				words[0] = "ZADD"
			}
			first, stride := random.IntN(1000), 1+random.IntN(2)
			for i := range 1 + random.IntN(1000) {
				if adding {
					words = append(words, "0")
				}
				words = append(words, fmt.Sprintf("%04d%500s", (first+i*stride)%1000, ""))
			}
			calls = append(calls, do(words...))
		}
		run(t, s, calls...)
		must(t, s.Check())
	}
}
