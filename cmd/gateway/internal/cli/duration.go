package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// milliseconds is a flag that is typed as a duration, and sent as the API's number.
type milliseconds int64

// UnmarshalText takes days too, which Go's own durations lack.
func (m *milliseconds) UnmarshalText(text []byte) error {
	days, rest, hasDays := strings.Cut(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), "d")
	if !hasDays {
		days, rest = "0", days
	}
	asHours, daysErr := time.ParseDuration(days + "h")
	remainder, restErr := time.ParseDuration(cmp.Or(rest, "0"))
	if daysErr != nil || restErr != nil || len(text) == 0 {
		return fmt.Errorf("%q is not a duration; write one such as 500ms, 90s, 15m, 2h or 1d12h", text)
	}
	*m = milliseconds(24*asHours.Milliseconds() + remainder.Milliseconds())
	return nil
}

// UnmarshalJSONFrom takes the API's number.
func (m *milliseconds) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return json.UnmarshalDecode(decoder, (*int64)(m))
}

// String gives 1m where Go's durations have 1m0s.
func (m milliseconds) String() string {
	text := (time.Duration(m) * time.Millisecond).String()
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}
