package queue

import (
	"encoding/base64"
	"slices"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// cursor gives a search's position, or "" at its end.
func (s *search) cursor() string {
	if s.finished() {
		return ""
	}
	packed := wire.Append(nil, s.sections[s.section].name(), s.after, s.began.at, s.began.serial)
	return base64.RawURLEncoding.EncodeToString(packed)
}

// resume moves a search to a cursor, which is a caller's text and may be anything.
func (s *search) resume(cursor string) error {
	if cursor == "" {
		return nil
	}
	var name string
	packed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err == nil {
		err = wire.Unpack(string(packed), &name, &s.after, &s.began.at, &s.began.serial)
	}
	s.section = slices.IndexFunc(s.sections, func(candidate section) bool { return candidate.name() == name })
	if err != nil || s.section < 0 || !s.isEntry(s.after) {
		return Invalid("cursor", "This cursor is not from the same search; start again without one.")
	}
	return nil
}

// isEntry reports whether a text could be a position in the section that the search has reached.
func (s *search) isEntry(text string) bool {
	var number int64
	var name string
	section := s.sections[s.section]
	switch {
	case text == "":
		return true
	case section == unackedSection, section == readySection && s.filter.Key != "":
		return CheckID(text) == nil
	case section.index == record.Behind:
		return wire.Unpack(text, &name, &number, &name) == nil
	case section.index == record.Grouped:
		return wire.Unpack(text, &name, &number, &number, &name) == nil
	case section.index == record.Done:
		return wire.Unpack(text, &number, &number, &number) == nil
	default:
		return wire.Unpack(text, &number, &number, &name) == nil
	}
}
