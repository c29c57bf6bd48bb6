package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"sluice/web/words"
)

// optionFlags are what both a publish and a schedule can give a message. They marshal as the API's fields.
type optionFlags struct {
	Group       string        `json:"group,omitzero" help:"Whose it is, such as a tenant's. Groups take turns."`
	Priority    *priority     `json:"priority,omitzero" placeholder:"N" help:"From -100 to 100; the highest is first."`
	ExpireAfter *milliseconds `json:"expireAfterMs,omitzero" placeholder:"DURATION" help:"How long it may wait."`
	KeepResult  bool          `json:"keepResult,omitzero" help:"Keep its result, for the command result."`
	Then        string        `json:"then,omitzero" placeholder:"QUEUE" help:"Report to this queue when it has ended."`
}

type optionRow struct {
	label string
	value any
}

// rows gives the options that are set.
func (f *optionFlags) rows() (rows []optionRow) {
	if f.Group != "" {
		rows = append(rows, optionRow{"Group", f.Group})
	}
	if f.Priority != nil {
		rows = append(rows, optionRow{"Priority", *f.Priority})
	}
	if f.ExpireAfter != nil {
		rows = append(rows, optionRow{"Expires after", *f.ExpireAfter})
	}
	if f.KeepResult {
		rows = append(rows, optionRow{"Result", "kept"})
	}
	if f.Then != "" {
		rows = append(rows, optionRow{"Then", f.Then})
	}
	return rows
}

type priority int

// Decode takes "--priority -5", where kong would take the number for a flag.
func (p *priority) Decode(ctx *kong.DecodeContext) error {
	text := ctx.Scan.Pop().String()
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return fmt.Errorf("%q is not a priority; write a whole number from -100 to 100", text)
	}
	*p = priority(number)
	return nil
}

type membership struct {
	ID    string `json:"id"`
	Total int    `json:"total"`
}

func (m membership) String() string { return m.ID + ", of " + words.Plural(m.Total, "message") }
