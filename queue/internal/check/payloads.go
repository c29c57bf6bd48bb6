package check

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

const recoveredPayload = "This payload belonged to no message. It may have been delivered already."

// payloadSize reports false for a payload that is missing or damaged.
func (r *rebuild) payloadSize(id string) (size int, ok bool) {
	err := wire.Unpack(r.stored.keys[record.Payloads][id], &size)
	return size, err == nil
}

// hasPayload takes a payload to be whole if payloads were not read.
func (r *rebuild) hasPayload(id string, wantedSize int) bool {
	if r.stored.keys[record.Payloads] == nil {
		return true
	}
	size, ok := r.payloadSize(id)
	return ok && size == wantedSize
}

// findOrphans gives a dead message to each payload that has none, since it may be all that is left of one.
func (r *rebuild) findOrphans() {
	for _, m := range r.messages {
		r.usedPayloads[m.PayloadID] = true // a damaged one goes when its dead message does
		r.useBody(m.Notes.Answer)
	}
	for _, id := range r.spentPayloads {
		r.usedPayloads[id] = true
	}
	for _, id := range slices.Sorted(maps.Keys(r.stored.keys[record.Payloads])) {
		if r.usedPayloads[id] {
			continue
		}
		size, ok := r.payloadSize(id)
		if !ok {
			r.report("The payload %q belongs to no message, and cannot be read. A repair deletes it.", id)
			r.spentPayloads = append(r.spentPayloads, id)
			continue
		}
		m := r.addDead("recovered-"+id, recoveredPayload)
		m.PayloadID, m.Size = id, size
		r.orphans = append(r.orphans, m)
		r.report("A payload belongs to no message. A repair keeps it as the dead message %q.", m.ID)
	}
}

// recoverPayloads wraps the orphans that are not JSON in base64, because their form is no longer known.
func (r *rebuild) recoverPayloads(ctx context.Context) ([]command, error) {
	var commands []command
	for _, m := range r.orphans {
		answer, err := r.Reader.Ask(ctx, r.Queue, "payload", struct{ ID string }{m.PayloadID})
		if err != nil {
			return nil, err
		}
		bytes := []byte(answer.Strings[0])
		if jsontext.Value(bytes).IsValid(jsontext.AllowDuplicateNames(true)) {
			continue
		}
		wrapped := strconv.Quote(base64.StdEncoding.EncodeToString(bytes))
		m.Size = len(wrapped)
		r.wanted[record.Messages][m.ID] = wire.PackRecord(m)
		commands = append(commands, command{"HSET", record.Payloads, []string{m.PayloadID, wrapped}})
	}
	return commands, nil
}
