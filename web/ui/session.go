package ui

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"sluice/queue"
	"sluice/queue/catalog"
	"sluice/web/auth"
	"sluice/webhooks"
)

const (
	sessionLifetime = 7 * 24 * time.Hour
	// LinkLifetime is how long a sign-in link can be used.
	LinkLifetime = 15 * time.Minute
)

// Sessions says who has signed in. A session is a signed cookie, so that it holds on
// every gateway and can begin even while the store is full.
type Sessions struct {
	key []byte // depends on the API token, so a new token ends all sessions and links
	// cookie differs between stores, since browsers share cookies among a host's ports.
	cookie string
	// notes has the unused links and the ended sessions, each with the time it can be forgotten.
	notes *catalog.Collection
}

// NewSessions gives the sessions of a broker's gateways that have this API token.
func NewSessions(ctx context.Context, broker *queue.Broker, token string) (*Sessions, error) {
	key, err := webhooks.SigningKey(ctx, broker, "sessions")
	return &Sessions{
		key: []byte(digest(key, "token "+token)), cookie: "sluice-" + digest(key, "cookie")[:8],
		notes: broker.Catalog.Collection("sessions"),
	}, err
}

func digest(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *Sessions) begin() (string, error) {
	claims := jwt.RegisteredClaims{ID: rand.Text(), ExpiresAt: jwt.NewNumericDate(time.Now().Add(sessionLifetime))}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(s.key)
}

var sessionParser = jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired(),
	jwt.WithStrictDecoding())

func (s *Sessions) parse(session string) (claims jwt.RegisteredClaims, valid bool) {
	_, err := sessionParser.ParseWithClaims(session, &claims, func(*jwt.Token) (any, error) { return s.key, nil })
	return claims, err == nil
}

func (s *Sessions) check(ctx context.Context, session string) error {
	claims, valid := s.parse(session)
	if !valid {
		return auth.ErrUnauthenticated
	}
	ended, err := s.notes.Get(ctx, claims.ID)
	if ended != "" {
		return auth.ErrUnauthenticated
	}
	return err
}

// end makes a copy of the cookie useless too.
func (s *Sessions) end(ctx context.Context, session string) error {
	if claims, valid := s.parse(session); valid {
		return s.note(ctx, claims.ID, claims.ExpiresAt.Time)
	}
	return nil
}

// Link gives a URL that signs in whoever opens it first.
func (s *Sessions) Link(ctx context.Context, base string) (string, error) {
	code := rand.Text()
	return base + "/ui/" + link("sign-in", "code", code), s.note(ctx, digest(s.key, code), time.Now().Add(LinkLifetime))
}

// redeem uses up a link's code, and reports whether it was good.
func (s *Sessions) redeem(ctx context.Context, code string) (bool, error) {
	name := digest(s.key, code)
	// Reading first spares the store a write for each wrong guess.
	until, err := s.notes.Get(ctx, name)
	if until != "" {
		until, err = s.notes.Delete(ctx, name)
	}
	return !hasPassed(until), err
}

// note also forgets the notes whose time has passed.
func (s *Sessions) note(ctx context.Context, name string, until time.Time) error {
	all, err := s.notes.All(ctx)
	for old, until := range all {
		if hasPassed(until) {
			_, deleteErr := s.notes.Delete(ctx, old)
			err = errors.Join(err, deleteErr)
		}
	}
	_, setErr := s.notes.Set(ctx, name, strconv.FormatInt(until.UnixMilli(), 10))
	return errors.Join(err, setErr)
}

func hasPassed(until string) bool {
	ms, _ := strconv.ParseInt(until, 10, 64) // no note reads as 1970
	return ms < time.Now().UnixMilli()
}
