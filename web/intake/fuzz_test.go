package intake

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/queue"
)

func wantNamedRefusal(t *testing.T, err error) {
	t.Helper()
	if invalid, ok := errors.AsType[*queue.InvalidError](err); !ok || invalid.Problem == "" {
		t.Fatalf("the refusal does not name its cause: %#v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"data":1.10,"n":1e3}`, "\uFEFF{\"each\":[{\"n\":1},7]}", `{"n":null}`,
		`{"at":"2030-01-01T00:00Z"}`, `{"at":[1]}`, `[`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var body struct {
			Data Raw                   `json:"data"`
			N    Optional[int64]       `json:"n"`
			At   Instant               `json:"at"`
			Each Each[struct{ N int }] `json:"each"`
		}
		body.Each.Limit = 3
		if err := Decode([]byte(text), &body); err != nil {
			wantNamedRefusal(t, err)
		} else if data := string(body.Data); data != "" &&
			(!json.Valid([]byte(data)) || !strings.Contains(text, data)) {
			t.Fatalf("the payload %q is not what was written", data)
		}
	})
}

func FuzzAMemberIsReadAsItWouldBeAlone(f *testing.F) {
	for _, seed := range []string{
		`{"n":1}`, `7`, `[[1],{}]`, `null`, `{"x":{"y":[1]},"n":2}`, `{"n":{"a":[]},"data":1}`, `{"n":null}`,
		`{"n":1.5}`, `{"at":[1,[2]]}`, `{"retry":{"x":1}}`,
	} {
		f.Add(seed)
	}
	type member struct {
		Data  Raw                  `json:"data"`
		N     Optional[int64]      `json:"n"`
		At    Instant              `json:"at"`
		Retry *queue.RetryOverride `json:"retry"`
	}
	f.Fuzz(func(t *testing.T, text string) {
		var body struct {
			Each Each[member] `json:"each"`
		}
		body.Each.Limit = 2
		err := Decode([]byte(`{"each":[`+text+`,{"n":7}]}`), &body)
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		var alone member
		aloneErr := Decode([]byte(text), &alone)
		got := body.Each.Members
		if err != nil || fmt.Sprint(got[0].Err) != fmt.Sprint(aloneErr) || got[0].Value.Data != alone.Data ||
			got[1].Value.N.Value != 7 {
			t.Fatalf("got %+v, %v; alone it is %+v, %v", got, err, alone, aloneErr)
		}
	})
}

func FuzzPatch(f *testing.F) {
	for _, seed := range []string{`{"retry":{"jitter":true,"baseMs":null},"rate":{"limit":1}}`, `{"history":null}`,
		`null`, `{"rate":7}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, patch string) {
		before := queue.Settings{Concurrency: 3, Retry: queue.DefaultRetry}
		settings := before
		if err := Patch([]byte(patch), &settings, queue.Settings{}); err != nil {
			wantNamedRefusal(t, err)
			if !reflect.DeepEqual(settings, before) {
				t.Fatalf("a refused patch changed the settings to %+v", settings)
			}
		}
	})
}

func FuzzParseInstant(f *testing.F) {
	for _, seed := range []string{"1896166800000", "1896166800", "2030-02-01 11:00:00 +02:00",
		"Fri, 01 Feb 2030 09:00:00 GMT", "1970-01-20T00:00Z", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ms, err := ParseInstant("at", text); err != nil {
			wantNamedRefusal(t, err)
		} else if ms < 1 {
			t.Fatalf("%q was read as %d, which means no time at all", text, ms)
		}
	})
}
