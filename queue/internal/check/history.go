package check

import (
	"slices"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// rebuildHistory keeps the pages that are whole, and forgets the rest with their payloads.
func (r *rebuild) rebuildHistory() {
	names := map[string]bool{}
	for _, key := range []string{record.Pages, record.PageContents} {
		for name := range r.stored.keys[key] {
			names[name] = true
		}
	}
	broken := 0
	for name := range names {
		if !r.rebuildPage(name) {
			broken++
		}
	}
	if broken > 0 {
		r.report("Pages of the history are not whole: %d. "+
			"A repair forgets the done messages that cannot be read.", broken)
	}
}

// rebuildPage reports whether the page is whole.
func (r *rebuild) rebuildPage(name string) (whole bool) {
	var at, serial int64
	var page []record.Message
	nameErr := wire.Unpack(name, &at, &serial)
	pageErr := wire.Unpack(r.stored.keys[record.Pages][name], &page)
	contents, contentsErr := wire.UnpackItemArray[record.Kept](r.stored.keys[record.PageContents][name])
	if nameErr != nil || pageErr != nil || contentsErr != nil {
		for _, m := range page {
			r.spentPayloads = append(r.spentPayloads, m.PayloadID)
		}
		for _, kept := range contents {
			r.spentPayloads = append(r.spentPayloads, kept.PayloadID)
		}
		return false
	}

	listed := len(contents)
	contents = slices.DeleteFunc(contents, func(kept record.Kept) bool {
		inPage := kept.Position >= 1 && kept.Position <= len(page)
		if inPage && r.hasPayload(kept.PayloadID, page[kept.Position-1].Size) {
			return false
		}
		r.spentPayloads = append(r.spentPayloads, kept.PayloadID)
		return true
	})
	if len(contents) == 0 {
		return false
	}

	r.sawSerial(serial)
	r.wanted[record.Done][name] = ""
	r.keep(record.Pages, name)
	r.keep(record.PageContents, name)
	if len(contents) < listed {
		r.wanted[record.PageContents][name] = wire.PackItemArray(contents)
	}
	for _, kept := range contents {
		r.usedPayloads[kept.PayloadID] = true
		r.queue.Done++
		r.queue.DoneBytes += kept.Bytes
	}
	return len(contents) == listed
}
