package intake

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
)

// An Instant is epoch milliseconds, which callers may also write in RFC 3339. Zero is absent.
type Instant int64

// UnmarshalJSONFrom takes a number or a string.
func (i *Instant) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	ms, err := ParseInstant("", token.String())
	*i = Instant(ms)
	return err
}

// The spellings that name their offset, after ParseInstant has tidied them.
var instantLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00",
	"20060102T150405Z0700",
}

// ParseInstant reads epoch milliseconds or a date and time with its offset.
func ParseInstant(field, text string) (int64, error) {
	text = strings.TrimSpace(text)
	if ms, err := strconv.ParseFloat(text, 64); err == nil && ms >= 0 && ms <= queue.MaxInstant {
		// As milliseconds these are in the early 1970s, which nobody means.
		if ms >= 1e9 && ms < 1e11 {
			return 0, queue.Invalid(field, "%s looks like seconds; give epoch milliseconds.", text)
		}
		return max(1, int64(ms)), nil
	}

	tidy := strings.Replace(strings.ToUpper(text), " UTC", "Z", 1)
	if !strings.Contains(tidy, "T") {
		tidy = strings.Replace(tidy, " ", "T", 1)
	}
	// In a query string, an offset's "+" arrives as a space.
	tidy = strings.NewReplacer(" +", "+", " -", "-", " Z", "Z", " ", "+").Replace(tidy)
	for _, layout := range instantLayouts {
		if at, err := time.Parse(layout, tidy); err == nil {
			return max(1, at.UnixMilli()), nil
		}
	}
	for _, layout := range []string{time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT"} {
		if at, err := time.Parse(layout, text); err == nil {
			return max(1, at.UnixMilli()), nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if _, err := time.Parse(layout, tidy); err == nil {
			return 0, queue.Invalid(field, "%q does not say its time zone; "+
				"write it as 2030-01-31T09:00:00Z, or with an offset such as +02:00.", text)
		}
	}
	return 0, queue.Invalid(field,
		"%.60q is not a time; give RFC 3339, such as 2030-01-31T09:00:00Z, or epoch milliseconds.", text)
}
