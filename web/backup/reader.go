package backup

import (
	"sluice/queue"
	"sluice/web/intake"
)

// A Reader takes a backup's lines in order, and refuses any that is out of place.
type Reader struct {
	Header *Header
	// Counts has the number of records of each kind so far.
	Counts map[string]int

	records int
	queue   string
	ended   bool
}

// Read gives the record on the next line that is not blank.
func (r *Reader) Read(line []byte) (record Record, err error) {
	r.records++
	if r.Header == nil {
		// A later format may have more in its header, and must get as far as its version.
		var first struct {
			Header *Header `json:"sluice"`
		}
		_ = intake.DecodeKnown(line, &first) // what does not decode has no header
		r.Header, r.Counts = first.Header, map[string]int{}
		return Record{Header: r.Header}, r.Header.Check()
	}
	if r.ended {
		return record, queue.Invalid("",
			"There is more after the end marker. Restore each backup from a file of its own.")
	}
	if err := intake.Decode(line, &record); err != nil {
		return record, err
	}
	if record.Failure != "" {
		return record, queue.Invalid("", "The export failed here: %s", record.Failure)
	}
	kind, err := record.Kind()
	switch {
	case err != nil:
		return record, err
	case record.End != nil && record.End.Records != r.records-1:
		return record, queue.Invalid("",
			"The end marker counts %d records, but %d came before it; lines were lost or added.", record.End.Records,
			r.records-1)
	case record.End != nil:
		r.ended = true
		return record, nil
	case record.Settings != nil:
		r.queue = record.Queue
	case record.Queue != "" && record.Queue != r.queue:
		return record, queue.Invalid("queue", "This record does not follow the settings of %q.", record.Queue)
	}
	r.Counts[kind]++
	return record, nil
}

// Ended reports whether the end marker has been read.
func (r *Reader) Ended() bool { return r.ended }
