package embedded

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/queue/redis"
	"sluice/queue/scripts"
	"sluice/test/redistest"
)

// These tests hold the store to what a real Redis does with the same script.

func openRedis(t *testing.T) *redis.Store {
	store, err := redis.Open(t.Context(), redis.Config{URL: redistest.Start(t).URL, AllowLoss: true})
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func randomCommand(random *rand.Rand) []string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	// Neighbours, so that one command can empty whole pages.
	names := func(count int) (names []string) {
		first := random.IntN(200)
		for i := range count {
			names = append(names, fmt.Sprintf("%03d%s", first+i, strings.Repeat("-", 200)))
		}
		return append(names, pick("", "\xff", ":"))
	}
	bound := func() string { return pick("-", "+", "["+names(1)[0], "("+names(1)[0], "[", "(") }
	hash, set := pick("h", "hh"), pick("z", "zz")

	n := random.IntN(40)
	switch {
	case n == 0:
		return []string{"UNLINK", hash, set}
	case n < 8:
		words := []string{"HSET", hash}
		for _, name := range names(random.IntN(10)) {
			size := []int{0, 10, 1000, largeValue - 1, largeValue, 9000}[random.IntN(6)]
			words = append(words, name, strings.Repeat(pick("a", "b", "c"), size))
		}
		return words
	case n < 11:
		return append([]string{"HDEL", hash}, names(random.IntN(40))...)
	case n < 16:
		return append([]string{"HMGET", hash}, names(20)...)
	case n < 22:
		words := []string{"ZADD", set}
		for _, name := range names(random.IntN(100)) {
			words = append(words, "0", name)
		}
		return words
	case n < 27:
		return append([]string{"ZREM", set}, names(random.IntN(150))...)
	}
	options := pick("", "REV", "LIMIT 0 3", "REV LIMIT 0 70", "LIMIT 2 -1", "REV LIMIT 0 0")
	return append([]string{"ZRANGE", set, bound(), bound(), "BYLEX"}, strings.Fields(options)...)
}

func TestRandomCommandsGiveWhatRedisGives(t *testing.T) {
	t.Parallel()
	dir, server := t.TempDir(), openRedis(t)
	s := open(t, dir)
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 200 {
		var calls []scripts.Call
		for range 1 + random.IntN(30) {
			calls = append(calls, do(randomCommand(random)...))
		}
		expected := slices.Clone(calls)
		server.Run(t.Context(), expected)
		s.Run(t.Context(), calls)
		for i, call := range calls {
			must(t, expected[i].Err)
			must(t, call.Err)
			if !slices.Equal(call.Reply, expected[i].Reply) {
				t.Fatalf("round %d: %.8q gave %.5q, and on Redis %.5q", round, call.Args, call.Reply, expected[i].Reply)
			}
		}
		must(t, s.Check())
		if round%40 == 0 {
			must(t, s.Close())
			s = open(t, dir)
		}
	}
}

func TestLuaBehavesAsInRedis(t *testing.T) {
	t.Parallel()
	s, server := open(t, t.TempDir()), openRedis(t)
	for name, body := range map[string]string{
		"a local is still shared after a caught error": `
			local n = 0
			local function add() n = n + 1 end
			pcall(function() add() pcall(error, "inner") add() error({}) end)
			add()
			return { tostring(n) }`,
		"pcall passes values in and out": `
			local ok, a, b, c = pcall(function(...) return ... end, "a", nil, "c")
			local _, raised = pcall(error, { code = "x" })
			local many = { pcall(unpack, { string.byte(string.rep("x", 5000), 1, -1) }) }
			return { tostring(ok), a, tostring(b), c, raised.code, tostring(#many) }`,
		"a table is sorted after a removal": `
			local t = { "c", "a", "b", "z" }
			t[#t] = nil
			table.sort(t)
			local first = t[1]
			table.sort(t, function(a, b) return a > b end)
			return { first, unpack(t) }`,
		"values are packed": `
			local wide = {}
			for i = 1, 20 do wide[i] = i * i * i * i end
			return {
				cmsgpack.pack(nil, true, 0, 127, 128, 65536, 2^40, -1, -33, -2^33, 0.5, 0.1, "", string.rep("x", 40)),
				cmsgpack.pack({}, { 1, { "a" } }, { name = false }, { [2] = "b" }, wide),
			}`,
		"values are unpacked": `
			local map = { 7, name = "n" }
			for i = 1, 20 do map["field" .. i] = i end
			local a, b, c, d = cmsgpack.unpack(cmsgpack.pack(nil, map, 0.5, { 1, nil, 3 }))
			local e = cmsgpack.unpack("\130\161a\192\161b\1")
			return { table.concat({ tostring(a), b[1], b.name, b.field20, c, d[3], tostring(e.a), e.b }, " ") }`,
		"malformed input is not unpacked": `
			local results = {}
			for i, input in ipairs({
				"\193", "\146\1", "\165ab", "\205\1", "\221\255\255\255\255", "\223\255\255\255\255",
				"\219\255\255\255\255", "\129\192\1", "\1\193", "\196\1a",
			}) do results[i] = tostring((pcall(cmsgpack.unpack, input))) end
			return results`,
	} {
		expected := []scripts.Call{{Script: script(body), Keys: []string{"key"}}}
		calls := slices.Clone(expected)
		server.Run(t.Context(), expected)
		s.Run(t.Context(), calls)
		if expected[0].Err != nil || !slices.Equal(calls[0].Reply, expected[0].Reply) {
			t.Errorf("%s: got %q (%v), and on Redis %q (%v)",
				name, calls[0].Reply, calls[0].Err, expected[0].Reply, expected[0].Err)
		}
	}
}

func TestAnErrorNamesItsLineAndHasNoStackTrace(t *testing.T) {
	t.Parallel()
	s, server := open(t, t.TempDir()), openRedis(t)
	for body, pattern := range map[string]string{
		"\n\nerror('100%')":     `user_script:3: 100%$`,
		"\nlocal t; return t.x": `user_script:2: attempt to index.*$`,
		"\nerror(select(2, pcall(function() error('x') end)), 0)": `^(run .* script: |ERR )?user_script:2: x$`,
		"error({ err = 'OOM no room' })":                          `OOM no room$`,
		"error({ 'not a reply' })":                                `has no text$`,
	} {
		calls := []scripts.Call{{Script: script(body), Keys: []string{"key"}}}
		calls = append(calls, calls[0])
		s.Run(t.Context(), calls[:1])
		server.Run(t.Context(), calls[1:])
		for _, call := range calls {
			if !regexp.MustCompile(pattern).MatchString(fmt.Sprint(call.Err)) {
				t.Errorf("%q gave %v", body, call.Err)
			}
		}
	}
}

func TestInputThatClaimsToBeHugeIsNotUnpacked(t *testing.T) {
	s := open(t, t.TempDir())
	unpack := script(`return { tostring((pcall(cmsgpack.unpack, ARGV[1]))) }`)
	for _, input := range []string{
		strings.Repeat("\x91", 1<<20),
		strings.Repeat("\xdd\xff\xff\xff\xff", 1<<10),
		"\x81\xce\x03\x00\x00\x00\x01",
		strings.Repeat("\x01", 1<<20),
	} {
		want(t, run(t, s, scripts.Call{Script: unpack, Args: []string{input}}), "false")
	}
}
