package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/queue/scripts"
)

func readFile(t *testing.T, dir string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	return content
}

func dirWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, FileName), content, 0o600))
	return dir
}

// flip changes one bit in the middle of each place where the text is.
func flip(content []byte, text string) []byte {
	flipped := []byte(text)
	flipped[len(flipped)/2] ^= 1
	return bytes.ReplaceAll(content, []byte(text), flipped)
}

var sampleKeys = []string{"records", "few", "members"}

// sampleFields has every shape: a tree with branches, a bucket within its parent, and large values.
func sampleFields() map[[2]string]string {
	fields := map[[2]string]string{{"few", ""}: "no name", {"few", "large"}: strings.Repeat("LARGE", 1000)}
	for i := range 150 {
		fields[[2]string{"records", fmt.Sprintf("field-%03d", i)}] = fmt.Sprintf("value-%03d %90s", i, "")
	}
	for i := range 10 {
		fields[[2]string{"members", fmt.Sprintf("member-%d", i)}] = ""
	}
	return fields
}

// sampleFile also has an unlinked key that has not been erased.
func sampleFile(t *testing.T) []byte {
	dir := t.TempDir()
	s := open(t, dir)
	s.stop()
	s.emptier.Wait()
	calls := []scripts.Call{do("HSET", "few", "unlinked", "1"), do("UNLINK", "few")}
	for name, value := range sampleFields() {
		calls = append(calls, do("HSET", name[0], name[1], value))
	}
	run(t, s, calls...)
	must(t, s.Close())
	return readFile(t, dir)
}

func fieldsIn(t *testing.T, s *Store) map[[2]string]string {
	t.Helper()
	fields := map[[2]string]string{}
	for _, key := range sampleKeys {
		for pair := range slices.Chunk(run(t, s, do("HGETALL", key)), 2) {
			fields[[2]string{key, pair[0]}] = pair[1]
		}
	}
	return fields
}

func wantRefusal(t *testing.T, dir string) {
	t.Helper()
	before := readFile(t, dir)
	_, err := Open(dir)
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "gateway check --repair") {
		t.Fatalf("opening gave %v", err)
	}
	if !bytes.Equal(readFile(t, dir), before) {
		t.Error("the file was changed")
	}
}

func TestADamagedFileIsRefusedAndLeftAsItIs(t *testing.T) {
	sound := sampleFile(t)
	metaPages := 2 * os.Getpagesize()
	for name, content := range map[string][]byte{
		"another kind of file": []byte(strings.Repeat("not a database\n", 1000)),
		"a few bytes":          sound[:100],
		"cut short":            sound[:2*metaPages],
		"zeroed pages":         slices.Concat(sound[:metaPages], make([]byte, len(sound)-metaPages)),
		"overwritten pages":    slices.Concat(sound[:metaPages], bytes.Repeat([]byte{0x5a}, len(sound)-metaPages)),
		"a changed key":        bytes.Replace(sound, []byte("field-100"), []byte("field-999"), 1),
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, dirWith(t, content)) })
	}
}

func TestADamagedValueIsMarkedAndCanBeReplacedOrDeleted(t *testing.T) {
	content := flip(flip(sampleFile(t), "value-000"), "LARGELARGE")
	s := open(t, dirWith(t, content))
	want(t, run(t, s, do("HGET", "records", "field-000")), scripts.Damaged)
	want(t, run(t, s, readOnly(do("HMGET", "few", "", "large"))), "no name", scripts.Damaged)
	want(t, run(t, s, do("HSCAN", "records", "0", "COUNT", "1")), "field-000", scripts.Damaged)
	want(t, run(t, s, do("HGETALL", "few")), "", "no name", "large", scripts.Damaged)
	if err := s.Check(); !errors.Is(err, ErrDamaged) {
		t.Errorf("the check gave %v", err)
	}

	run(t, s, do("HSET", "records", "field-000", "new"), do("HDEL", "few", "large"))
	want(t, run(t, s, do("HGET", "records", "field-000")), "new")
	must(t, s.Check())
}

func TestSalvageRestoresAFlippedBitInAKey(t *testing.T) {
	sound := sampleFile(t)
	for _, text := range []string{"field-007", "member-9", "records", "large", trashBucket, versionBucket, version} {
		t.Run(text, func(t *testing.T) {
			content := flip(sound, text)
			dir := dirWith(t, content)
			wantRefusal(t, dir)
			report, err := Salvage(dir)
			must(t, err)
			kept, err := os.ReadFile(report.DamagedFile)
			if !bytes.Equal(kept, content) || report.Saved != len(sampleFields()) || report.ProblemCount == 0 {
				t.Errorf("the report is %+v (%v)", report, err)
			}
			got := fieldsIn(t, open(t, dir))
			if !maps.Equal(got, sampleFields()) {
				t.Errorf("%d fields were saved, or one has changed", len(got))
			}
		})
	}
}

func TestSalvageLeavesAnOpenStoreAlone(t *testing.T) {
	dir := t.TempDir()
	t.Parallel()
	open(t, dir)
	if _, err := Salvage(dir); !strings.Contains(fmt.Sprint(err), "in use by another process") {
		t.Fatalf("got %v", err)
	}
}

func TestDamageAfterTheStartFailsCallsAndNothingElse(t *testing.T) {
	sound := sampleFile(t)
	dir := dirWith(t, sound)
	s := open(t, dir)
	file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_WRONLY, 0)
	must(t, err)
	metaPages := 2 * os.Getpagesize()
	_, err = file.WriteAt(make([]byte, len(sound)-metaPages), int64(metaPages))
	must(t, errors.Join(err, file.Close()))

	calls := []scripts.Call{do("HSET", "few", "a", "1"), readOnly(do("HGETALL", "few"))}
	s.Run(t.Context(), calls[:1])
	s.Run(t.Context(), calls[1:])
	for _, err := range []error{calls[0].Err, calls[1].Err, s.Check()} {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

const seeds = 200

// flipAtRandom favours the starts of pages, where one bit can change the shape of the tree.
func flipAtRandom(random *rand.Rand, content []byte, bits int) []byte {
	content = bytes.Clone(content)
	pageSize := os.Getpagesize()
	pages := 1 + len(bytes.TrimRight(content, "\x00"))/pageSize
	for range bits {
		reach := []int{16, 100, 600, pageSize}[random.IntN(4)]
		content[random.IntN(pages)*pageSize+random.IntN(reach)] ^= 1 << random.IntN(8)
	}
	return content
}

// openOrSalvage gives nil if nothing can be saved.
func openOrSalvage(t *testing.T, dir string) (s *Store, salvaged bool) {
	t.Helper()
	s, err := Open(dir)
	if errors.Is(err, ErrDamaged) {
		salvaged = true
		if _, err = Salvage(dir); strings.Contains(fmt.Sprint(err), "nothing in it can be read") {
			return nil, true
		}
		must(t, err)
		s, err = Open(dir)
		must(t, err)
		err = s.Check()
	}
	must(t, err)
	return s, salvaged
}

// changeEverything makes bbolt rewrite and free every page.
func changeEverything(t *testing.T, s *Store) {
	t.Helper()
	var calls []scripts.Call
	for name := range fieldsIn(t, s) {
		calls = append(calls, do("HSET", name[0], name[1], "new"))
	}
	run(t, s, append(calls, do("UNLINK", "records"))...)
	_, err := s.eraseSome()
	must(t, err)
}

func TestNoFlippedBitCrashesOrPassesUnnoticed(t *testing.T) {
	t.Parallel()
	sound, fields := sampleFile(t), sampleFields()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s, salvaged := openOrSalvage(t, dirWith(t, flipAtRandom(random, sound, 1)))
			if s == nil {
				t.Fatal("nothing was saved")
			}
			defer func() { must(t, s.Close()) }()
			got := fieldsIn(t, s)
			if !salvaged && len(got) != len(fields) {
				t.Errorf("it opened with %d of %d fields", len(got), len(fields))
			}
			for name, value := range got {
				// An unlinked key comes back if the trash is lost.
				if value != fields[name] && value != scripts.Damaged && (!salvaged || name[1] != "unlinked") {
					t.Errorf("%q is now %.100q", name, value)
				}
			}
			changeEverything(t, s)
		})
	}
}

func TestManyFlippedBitsCrashNeitherLayout(t *testing.T) {
	t.Parallel()
	files := [][]byte{sampleFile(t), oldSampleFile(t)}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			s, _ := openOrSalvage(t, dirWith(t, flipAtRandom(random, files[seed%2], 1+random.IntN(20))))
			if s != nil {
				changeEverything(t, s)
				must(t, s.Close())
			}
		})
	}
}
