package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"

	"github.com/golang-jwt/jwt/v5"

	"sluice/queue"
	"sluice/queue/catalog"
)

// An ExportedKey is a key with the hash of its token. Another store can then recognise the
// token without the signing key, and nobody can make the token from a backup.
type ExportedKey struct {
	Key
	TokenSHA256 string `json:"tokenSha256"`
}

// restoredTokens has, by key id, the hash of each token that another store signed.
type restoredTokens struct {
	collection *catalog.Collection
	hashes     *catalog.Cache[string]
}

func newRestoredTokens(broker *queue.Broker) restoredTokens {
	collection := broker.Catalog.Collection("restored-tokens")
	asItIs := func(hash string) (string, error) { return hash, nil }
	return restoredTokens{collection, catalog.NewCache(collection, asItIs)}
}

func hashOf(token string) string {
	hash := sha256.Sum256([]byte(token))
	return hex.EncodeToString(hash[:])
}

func (a *Authenticator) authenticateRestored(ctx context.Context, token string) (Caller, error) {
	var claims jwt.RegisteredClaims
	if _, _, err := keyParser.ParseUnverified(token, &claims); err != nil || claims.Issuer != keyIssuer {
		return Caller{}, ErrUnauthenticated
	}
	hash, _, err := a.restored.hashes.Get(ctx, claims.ID)
	if err != nil || subtle.ConstantTimeCompare([]byte(hash), []byte(hashOf(token))) != 1 {
		return Caller{}, cmp.Or(err, ErrUnauthenticated)
	}
	return a.Refresh(ctx, Caller{KeyID: claims.ID})
}

// ExportKeys lists the keys for a backup.
func (a *Authenticator) ExportKeys(ctx context.Context) ([]ExportedKey, error) {
	keys, err := a.Keys(ctx)
	if err != nil {
		return nil, err
	}
	hashes, err := a.restored.collection.All(ctx)
	exported := make([]ExportedKey, len(keys))
	for i, key := range keys {
		token, signErr := a.tokenOf(key.ID)
		exported[i], err = ExportedKey{key, cmp.Or(hashes[key.ID], hashOf(token))}, cmp.Or(err, signErr)
	}
	return exported, err
}

// RestoreKey stores a key from a backup. Its token works here from then on.
func (a *Authenticator) RestoreKey(ctx context.Context, key ExportedKey) error {
	if hash, err := hex.DecodeString(key.TokenSHA256); err != nil || len(hash) != sha256.Size {
		return queue.Invalid("key.tokenSha256", "Expected 64 hexadecimal digits.")
	}
	if err := cmp.Or(queue.CheckName("key.id", "Key id", key.ID), key.check()); err != nil {
		return err
	}
	if _, err := a.restored.collection.Set(ctx, key.ID, key.TokenSHA256); err != nil {
		return err
	}
	return a.store(ctx, key.Key)
}
