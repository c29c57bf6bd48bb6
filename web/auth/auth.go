// Package auth decides who is calling, and what they may do.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"sluice/queue"
	"sluice/queue/catalog"
	"sluice/webhooks"
)

// ErrUnauthenticated means that the token is missing, wrong or revoked.
var ErrUnauthenticated = errors.New("missing or invalid token")

// An Ability is something that a scoped key can be allowed.
type Ability string

// The abilities. What none of them covers is the operator's alone.
const (
	Publish   Ability = "publish"
	Consume   Ability = "consume"
	Subscribe Ability = "subscribe" // manage the targets that the key itself made
	Read      Ability = "read"
)

// A Caller is the operator or a scoped key. The zero Caller may do nothing.
type Caller struct {
	Operator bool
	KeyID    string

	can    []Ability
	queues *regexp.Regexp
}

// Sees reports whether a queue is within the caller's scope.
func (c Caller) Sees(queue string) bool {
	return c.Operator || (c.queues != nil && c.queues.MatchString(queue))
}

// Has reports whether the caller has any one of the abilities.
func (c Caller) Has(abilities ...Ability) bool {
	return c.Operator || slices.ContainsFunc(abilities, func(a Ability) bool { return slices.Contains(c.can, a) })
}

// NewToken gives a random API token.
func NewToken() string {
	token := make([]byte, 32)
	rand.Read(token)
	return base64.RawURLEncoding.EncodeToString(token)
}

// An Authenticator knows the API token and the scoped keys.
type Authenticator struct {
	token      [sha256.Size]byte // hashed, so that comparing hides its length too
	disabled   bool
	signingKey []byte
	keys       *catalog.Collection
	callers    *catalog.Cache[Caller]
	restored   restoredTokens
}

// Config sets up an [Authenticator].
type Config struct {
	Token string
	// Disabled makes every caller the operator.
	Disabled bool
}

// New gives an authenticator over the broker's keys.
func New(ctx context.Context, broker *queue.Broker, cfg Config) (*Authenticator, error) {
	signingKey, err := webhooks.SigningKey(ctx, broker, "keys")
	keys := broker.Catalog.Collection("keys")
	return &Authenticator{
		token: sha256.Sum256([]byte(cfg.Token)), disabled: cfg.Disabled,
		signingKey: signingKey, keys: keys, callers: catalog.NewCache(keys, callerOf),
		restored: newRestoredTokens(broker),
	}, err
}

// BearerToken gives the token in an Authorization header, or "".
func BearerToken(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Authenticate gives the caller who holds a token.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (Caller, error) {
	hash := sha256.Sum256([]byte(token))
	if a.disabled || (token != "" && subtle.ConstantTimeCompare(hash[:], a.token[:]) == 1) {
		return Caller{Operator: true}, nil
	}
	id, ok := a.keyID(token)
	if !ok {
		return a.authenticateRestored(ctx, token)
	}
	return a.Refresh(ctx, Caller{KeyID: id})
}

// Revoked is true only of a key that is known to be revoked, so that an outage ends no consumer.
func (a *Authenticator) Revoked(ctx context.Context, caller Caller) bool {
	_, err := a.Refresh(ctx, caller)
	return errors.Is(err, ErrUnauthenticated)
}

// Refresh checks that a caller's key has not been revoked since it was authenticated.
// It is cheap enough to call for every frame of a socket.
func (a *Authenticator) Refresh(ctx context.Context, caller Caller) (Caller, error) {
	if caller.Operator {
		return caller, nil
	}
	caller, found, err := a.callers.Get(ctx, caller.KeyID)
	if err == nil && !found {
		err = ErrUnauthenticated
	}
	return caller, err
}
