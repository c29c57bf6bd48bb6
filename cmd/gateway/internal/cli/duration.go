package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"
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
