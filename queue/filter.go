package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// A Filter picks messages. A zero field picks all.
type Filter struct {
	State      State
	Key        string
	Group, Job string
	Text       string // in the payload, in any letter case
	From, To   int64  // bounds on [Message.At], both included
}

func (f *Filter) check(queue string) error {
	err := cmp.Or(
		CheckQueue(queue), checkKey(f.Key), checkGroup(f.Group),
		CheckRange("from", f.From, 0, MaxInstant), CheckRange("to", f.To, 0, MaxInstant),
	)
	if f.State != "" {
		err = cmp.Or(err, CheckChoice("state", &f.State, Ready, Delayed, Unacked, Dead, Done))
	}
	if f.To != 0 && f.To < f.From {
		err = cmp.Or(err, Invalid("to", "The range ends before it starts."))
	}
	return err
}

// matcher gives a test of a message's key, group, job, time and text.
func (f Filter) matcher() func(*Message) bool {
	var needles []string
	if f.Text != "" {
		needles = spellings(f.Text)
	}
	return func(m *Message) bool {
		if (f.Key != "" && m.Key != f.Key) || m.At() < f.From || (f.To != 0 && m.At() > f.To) {
			return false
		}
		if (f.Group != "" && m.Group != f.Group) || (f.Job != "" && (m.Job == nil || m.Job.ID != f.Job)) {
			return false
		}
		if needles == nil {
			return true
		}
		payload := strings.ToLower(m.Payload.Bytes)
		return slices.ContainsFunc(needles, func(needle string) bool { return strings.Contains(payload, needle) })
	}
}

// spellings gives the ways in which JSON may hold a text, in lower case.
func spellings(text string) []string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, which is fine here
	escaped := string(quoted[1 : len(quoted)-1])
	all := []string{strings.ToLower(text), strings.ToLower(escaped)}
	for _, variant := range []string{escaped, strings.ToLower(escaped)} {
		var ascii strings.Builder
		for _, unit := range utf16.Encode([]rune(variant)) {
			if unit < 0x80 {
				ascii.WriteByte(byte(unit))
			} else {
				fmt.Fprintf(&ascii, `\u%04x`, unit)
			}
		}
		all = append(all, strings.ToLower(ascii.String()))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
