package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/web/intake"
)

func TestLengthsOfTimeReadWell(t *testing.T) {
	got := []string{span(0), span(1499), span(119_000), span(150_000), span(3 * 86_400_000)}
	if want := "0 ms|1 s|119 s|3 min|3 d"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestAChartsScaleHoldsItsLargestValueAndASmallBarShows(t *testing.T) {
	for n, want := range map[int64]int64{0: 2, 3: 4, 10: 10, 11: 20, 101: 200, 999_999: 1_000_000} {
		if got := roundUp(n); got != want {
			t.Errorf("the top for %d is %d, want %d", n, got, want)
		}
	}
	if got, want := bars([]int64{0, 1}, []int64{5, 500}, 1000), "M1.1 50h.8v-3h-.8z"; got != want {
		t.Errorf("one failure on 500 successes is %q, want %q", got, want)
	}
}

func TestAPayloadIsIndentedButNeverRewrittenOrBlownUp(t *testing.T) {
	deep, large := strings.Repeat("[", 5000)+strings.Repeat("]", 5000), `"`+strings.Repeat("é", maxShownBytes)+`"`
	for payload, want := range map[string]string{
		`{"a":1.10,"a":"\ud800<"}`: "{\n  \"a\": 1.10,\n  \"a\": \"\\ud800<\"\n}",
		deep:                       deep,
		large:                      large[:maxShownBytes-1], // without half a character
	} {
		if got := indent([]byte(payload)); got != want {
			t.Errorf("%.40s shows as %.40q, in %d bytes", payload, got, len(got))
		}
	}
}

func TestTypedNumbersAreExactOrRefused(t *testing.T) {
	for typed, want := range map[string]string{
		"": "0", "1.1": "1100", "1e3": "1000000", "0.0001": "", "1,5": "", "NaN": "", "1e300": "",
	} {
		var ms int64
		err := parseNumber(typed, 1000, &ms)
		if (err != nil) != (want == "") || (err == nil && fmt.Sprint(ms) != want) {
			t.Errorf("%q seconds are %d ms, %v; want %q", typed, ms, err, want)
		}
	}
}

func TestFailedSignInsAreCountedByAddressAndForgotten(t *testing.T) {
	var f failures
	now := time.Now()
	for i := range 3 * maxFailures {
		if !f.try("good", now) || f.try("bad", now) != (i < maxFailures) {
			t.Fatalf("attempt %d was misjudged", i+1)
		}
		f.TakeBack("good")
	}
	if !f.try("bad", now.Add(intake.CountWindow)) {
		t.Error("the limit outlasted its window")
	}
}
