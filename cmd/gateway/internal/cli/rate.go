package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"sluice/queue"
)

// rate is a flag that is typed as 60/1m. Its zero value is no rate.
type rate queue.Rate

// UnmarshalText takes 60/m too, and "none" or 0.
func (r *rate) UnmarshalText(text []byte) error {
	typed := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	if typed == "none" || typed == "0" {
		*r = rate{}
		return nil
	}
	count, window, _ := strings.Cut(typed, "/")
	if strings.IndexFunc(window, unicode.IsLetter) == 0 {
		window = "1" + window
	}
	limit, err := strconv.Atoi(count)
	var per milliseconds
	if err != nil || per.UnmarshalText([]byte(window)) != nil || limit < 1 || per < 1 {
		return fmt.Errorf("%q is not a rate; write one such as 10/s, 60/1m or 500/12h, or none", text)
	}
	*r = rate{Limit: limit, PerMs: int64(per)}
	return nil
}

func formatRate(r *queue.Rate) string {
	if r == nil {
		return "-"
	}
	return fmt.Sprintf("%d/%s", r.Limit, milliseconds(r.PerMs))
}
