package webhooks

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/golang-jwt/jwt/v5"

	"sluice/queue"
)

// SigningKey gives the key for one kind of token. The store keeps it, so every gateway
// honours what any has signed, before and after a restart.
func SigningKey(ctx context.Context, broker *queue.Broker, purpose string) ([]byte, error) {
	key, err := broker.Catalog.Collection("signing-keys").Establish(ctx, purpose, rand.Text()+rand.Text())
	if err != nil {
		return nil, fmt.Errorf("read the signing key for %s: %w", purpose, err)
	}
	return []byte(key), nil
}

// ErrBadLeaseToken means that a token was not signed by this store's gateways.
var ErrBadLeaseToken = errors.New("not a lease token of this Sluice")

// A LeaseSigner turns leases into URLs and back. A token has no expiry, because the
// store decides whether its lease still stands.
type LeaseSigner struct {
	key    []byte
	signer *Signer
	parser *jwt.Parser
}

// NewLeaseSigner gives the signer for a broker's leases.
func NewLeaseSigner(ctx context.Context, broker *queue.Broker) (*LeaseSigner, error) {
	key, err := SigningKey(ctx, broker, "leases")
	return &LeaseSigner{
		key: key, signer: NewSigner(key),
		parser: jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithStrictDecoding()),
	}, err
}

type leaseClaims struct {
	jwt.RegisteredClaims
	Queue string `json:"q"`
}

var tokenHeader = base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "."

// URL gives the URL through which a lease is settled. It writes the token directly,
// as every delivery pays for this.
func (s *LeaseSigner) URL(origin string, lease queue.LeaseID) string {
	claims := AppendString(append(make([]byte, 0, 160), `{"q":`...), lease.Queue)
	claims = AppendString(append(claims, `,"sub":`...), lease.MessageID)
	claims = append(AppendString(append(claims, `,"jti":`...), lease.Token), '}')

	url := append(append(make([]byte, 0, 384), origin...), "/leases/"...)
	start := len(url)
	url = base64.RawURLEncoding.AppendEncode(append(url, tokenHeader...), claims)
	signature := s.signer.sum("", url[start:])
	return string(base64.RawURLEncoding.AppendEncode(append(url, '.'), signature))
}

// Parse gives the lease that the last part of a lease URL names.
func (s *LeaseSigner) Parse(token string) (queue.LeaseID, error) {
	var claims leaseClaims
	_, err := s.parser.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return s.key, nil })
	if err != nil || claims.ID == "" {
		return queue.LeaseID{}, ErrBadLeaseToken
	}
	return queue.LeaseID{Queue: claims.Queue, MessageID: claims.Subject, Token: claims.ID}, nil
}
