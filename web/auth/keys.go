package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"sluice/queue"
)

const (
	keyIssuer   = "sluice"
	keyAudience = "api"
	maxPatterns = 100
)

// A Key is a scoped credential. Its token only names it: the store holds what it may do,
// and it is valid for as long as the store has it.
type Key struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Queues    []string  `json:"queues"` // patterns, in which * is any text and ? any one character
	Can       []Ability `json:"can"`
	CreatedAt int64     `json:"createdAt"`
}

func (k *Key) check() error {
	err := queue.CheckName("name", "Key name", k.Name)
	if len(k.Queues) == 0 || len(k.Queues) > maxPatterns {
		err = cmp.Or(err, queue.Invalid("queues", `Give 1 to %d patterns, such as "orders" or "shop-*".`, maxPatterns))
	}
	for i, pattern := range k.Queues {
		err = cmp.Or(err, queue.CheckName(fmt.Sprint("queues.", i), "Queue pattern", pattern))
	}
	if len(k.Can) == 0 {
		err = cmp.Or(err, queue.Invalid("can", "Give at least one of publish, consume, subscribe and read."))
	}
	for i := range k.Can {
		err = cmp.Or(err, queue.CheckChoice(fmt.Sprint("can.", i), &k.Can[i], Publish, Consume, Subscribe, Read))
	}
	slices.Sort(k.Can)
	k.Can = slices.Compact(k.Can)
	return err
}

var wildcards = strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`)

func callerOf(document string) (Caller, error) {
	var key Key
	if err := json.Unmarshal([]byte(document), &key); err != nil {
		return Caller{}, err
	}
	for i, pattern := range key.Queues {
		key.Queues[i] = wildcards.Replace(regexp.QuoteMeta(pattern))
	}
	queues, err := regexp.Compile(`^(?s:` + strings.Join(key.Queues, "|") + `)$`)
	return Caller{KeyID: key.ID, can: key.Can, queues: queues}, err
}

// CreateKey stores a key, and gives it with its token.
func (a *Authenticator) CreateKey(ctx context.Context, key Key) (Key, string, error) {
	if err := key.check(); err != nil {
		return key, "", err
	}
	key.ID, key.CreatedAt = "key_"+strings.ToLower(rand.Text()[:20]), time.Now().UnixMilli()
	if err := a.store(ctx, key); err != nil {
		return key, "", err
	}
	token, err := a.tokenOf(key.ID)
	return key, token, err
}

func (a *Authenticator) store(ctx context.Context, key Key) error {
	document, err := json.Marshal(key)
	if err == nil {
		_, err = a.keys.Set(ctx, key.ID, string(document))
	}
	return err
}

// tokenOf gives the same token every time, which an export relies on.
func (a *Authenticator) tokenOf(id string) (string, error) {
	claims := jwt.RegisteredClaims{ID: id, Issuer: keyIssuer, Audience: jwt.ClaimStrings{keyAudience}}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(a.signingKey)
}

var keyParser = jwt.NewParser(
	jwt.WithValidMethods([]string{"HS256"}), jwt.WithIssuer(keyIssuer), jwt.WithAudience(keyAudience),
	jwt.WithStrictDecoding())

func (a *Authenticator) keyID(token string) (string, bool) {
	var claims jwt.RegisteredClaims
	_, err := keyParser.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return a.signingKey, nil })
	return claims.ID, err == nil
}

// Keys lists the keys, oldest first.
func (a *Authenticator) Keys(ctx context.Context) ([]Key, error) {
	documents, err := a.keys.All(ctx)
	keys := make([]Key, 0, len(documents))
	for _, document := range documents {
		var key Key
		if err := json.Unmarshal([]byte(document), &key); err != nil {
			return nil, fmt.Errorf("read a stored key: %w", err)
		}
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return keys, err
}

// RevokeKey deletes a key, and reports whether there was one.
func (a *Authenticator) RevokeKey(ctx context.Context, id string) (bool, error) {
	old, err := a.keys.Delete(ctx, id)
	if err == nil {
		_, err = a.restored.collection.Delete(ctx, id)
	}
	return old != "", err
}
