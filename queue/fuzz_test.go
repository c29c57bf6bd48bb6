package queue

import (
	"encoding/base64"
	"testing"

	"sluice/queue/internal/wire"
)

// A cursor, and a merged payload in a backup, are the packed data that callers can write.
func FuzzPackedInput(f *testing.F) {
	f.Add(wire.Append(nil, "ready", wire.Pack(0, 7, "id"), 5, 9))
	f.Add(wire.Append(nil, "id", "", `{"a":1}`, "next", "request", "\xff"))
	f.Add([]byte{0xdd, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, packed []byte) {
		s := new(core).newSearch("q", Filter{}, []section{readySection, deadSection})
		if s.resume(base64.RawURLEncoding.EncodeToString(packed)) == nil && s.finished() {
			t.Fatal("an accepted cursor points at no section")
		}
		members := Payload{Form: Merged, Bytes: string(packed)}.Members()
		if len(members) > len(packed) {
			t.Fatalf("%d members from %d bytes", len(members), len(packed))
		}
	})
}
