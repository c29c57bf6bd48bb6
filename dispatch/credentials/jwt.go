package credentials

import (
	"cmp"
	"crypto/ecdsa"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"sluice/queue"
)

// n8n stores the token with each execution, so it is short-lived. It has no nbf,
// because n8n allows no difference between clocks.
const (
	jwtLifetime = 5 * time.Minute
	jwtReuse    = time.Minute
)

// checkJWT fills in the algorithm that suits the key, and proves that the two can sign.
func (a *Auth) checkJWT() error {
	if (a.Secret == "") == (a.PrivateKey == "") {
		return queue.Invalid("auth", "Give either secret or privateKey, as in the receiver's JWT credential.")
	}
	key, usual, err := a.jwtKey()
	if err != nil {
		return queue.Invalid("auth.privateKey", "Expected an RSA or EC private key in PEM, with no passphrase.")
	}
	a.Algorithm = cmp.Or(a.Algorithm, usual)
	if err := queue.CheckChoice("auth.algorithm", &a.Algorithm,
		"HS256", "HS384", "HS512", "RS256", "RS384", "RS512",
		"PS256", "PS384", "PS512", "ES256", "ES384", "ES512",
	); err != nil {
		return err
	}
	if _, err := a.signJWT(key, time.Now()); err != nil {
		return queue.Invalid("auth.algorithm", "%s does not suit this key; try %s.", a.Algorithm, usual)
	}
	return nil
}

// jwtKey gives the key, and the algorithm that it is usually for.
func (a *Auth) jwtKey() (key any, algorithm string, err error) {
	if a.Secret != "" {
		return []byte(a.Secret), "HS256", nil
	}
	pem := []byte(strings.TrimSpace(a.PrivateKey))
	if key, err = jwt.ParseRSAPrivateKeyFromPEM(pem); err == nil {
		return key, "RS256", nil
	}
	var ec *ecdsa.PrivateKey
	if ec, err = jwt.ParseECPrivateKeyFromPEM(pem); err != nil {
		return nil, "", err
	}
	return ec, "ES" + strconv.Itoa(min(512, ec.Params().BitSize)), nil
}

func (a *Auth) signJWT(key any, now time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.GetSigningMethod(a.Algorithm), jwt.RegisteredClaims{
		Issuer: "sluice", IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(jwtLifetime)),
	}).SignedString(key)
}

func (a *Auth) jwtAuthorizer() (Authorizer, error) {
	key, _, err := a.jwtKey()
	var (
		mu       sync.Mutex
		bearer   string
		signedAt time.Time
	)
	return func(request *http.Request, _ []byte) error {
		mu.Lock()
		defer mu.Unlock()
		// By the wall clock, which runs on while a laptop sleeps.
		now := time.Now().Round(0)
		if now.Sub(signedAt).Abs() > jwtReuse {
			token, err := a.signJWT(key, now)
			if err != nil {
				return err
			}
			bearer, signedAt = "Bearer "+token, now
		}
		request.Header.Set("Authorization", bearer)
		return nil
	}, err
}
