package auth

import (
	"testing"

	"sluice/queue"
	"sluice/test/storetest"
)

func TestRevokingARestoredKeyLeavesNothingOfIt(t *testing.T) {
	ctx := t.Context()
	a, err := New(ctx, storetest.Embedded(t).Broker(t, queue.Config{}), Config{Token: NewToken()})
	if err != nil {
		t.Fatal(err)
	}
	key := Key{ID: "key_old", Name: "old", Queues: []string{"*"}, Can: []Ability{Read}}
	if err := a.RestoreKey(ctx, ExportedKey{key, hashOf("its token")}); err != nil {
		t.Fatal(err)
	}
	if hashes, err := a.restored.collection.All(ctx); len(hashes) != 1 {
		t.Fatalf("once restored, the hashes are %v (%v)", hashes, err)
	}

	if found, err := a.RevokeKey(ctx, key.ID); !found || err != nil {
		t.Fatalf("revoking gave %v, %v", found, err)
	}
	if hashes, err := a.restored.collection.All(ctx); len(hashes) != 0 || err != nil {
		t.Errorf("once revoked, the hashes are %v (%v)", hashes, err)
	}
}
