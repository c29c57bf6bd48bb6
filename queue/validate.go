package queue

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Limits on what callers may ask for. Lengths count code points.
const (
	MaxNameLength = 200
	MaxIDLength   = 500
	MaxBatch      = 1000

	// MaxWaitMs bounds every length of time: ten years.
	MaxWaitMs = 10 * 366 * 24 * 3600 * 1000
	// MaxInstant is the last millisecond of the year 9999.
	MaxInstant = 253402300799999
)

// CheckName checks the name of a queue, target, schedule or consumer. The label
// starts the sentence that refuses it.
func CheckName(field, label, name string) error {
	if err := checkText(field, label, name, MaxNameLength); err != nil {
		return err
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return Invalid(field, "%s must not contain control characters.", label)
	}
	return nil
}

// CheckQueue checks the name of a queue.
func CheckQueue(name string) error { return CheckName("queue", "Queue name", name) }

// CheckID checks the id of a message.
func CheckID(id string) error { return checkText("id", "Message id", id, MaxIDLength) }

func checkKey(key string) error {
	if key == "" {
		return nil
	}
	return checkText("key", "Key", key, MaxIDLength)
}

func checkText(field, label, text string, limit int) error {
	switch {
	case text == "":
		return Invalid(field, "%s must not be empty.", label)
	case !utf8.ValidString(text):
		return Invalid(field, "%s must be valid UTF-8.", label)
	case len(text) > limit && utf8.RuneCountInString(text) > limit:
		return Invalid(field, "%s must be at most %d characters.", label, limit)
	}
	return nil
}

// CheckRange checks that a number lies within its bounds.
func CheckRange[N int | int64 | float64](field string, value, least, most N) error {
	switch {
	case value < least:
		return Invalid(field, "Too small: expected number to be >=%v", least)
	case value > most:
		return Invalid(field, "Too big: expected number to be <=%v", most)
	}
	return nil
}

// CheckChoice checks that a word is one of the choices, in any letter case, and
// rewrites it as the choice is spelled.
func CheckChoice[S ~string](field string, word *S, choices ...S) error {
	at := slices.IndexFunc(choices, func(choice S) bool { return strings.EqualFold(string(choice), string(*word)) })
	if at < 0 {
		return Invalid(field, "Invalid option %q: expected one of %q", *word, choices)
	}
	*word = choices[at]
	return nil
}
