package sources

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"sluice/test/rig"
)

const serviceAccount = "invoker@example.iam.gserviceaccount.com"

var accountKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

func keyFile(email, tokenURL string) rig.JSON {
	der, _ := x509.MarshalPKCS8PrivateKey(accountKey())
	return rig.JSON{
		"type": "service_account", "project_id": "example", "client_email": email, "private_key_id": "key-1",
		"token_uri":   tokenURL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
	}
}

// google is a token endpoint whose ID tokens last for lifetime, and a service that wants them.
func google(t *testing.T, lifetime time.Duration) (tokens, service *rig.Receiver) {
	issuerKey := []byte(rand.Text())
	tokens = rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		form, _ := url.ParseQuery(string(p.Body))
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(form.Get("assertion"), claims, func(*jwt.Token) (any, error) {
			return &accountKey().PublicKey, nil
		},
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(serviceAccount), jwt.WithAudience(tokens.URL),
			jwt.WithExpirationRequired())
		if err != nil || form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
			return rig.Answer{
				Status: http.StatusBadRequest,
				Body: `{"error":"invalid_grant","error_description":"No such account.","got":"` + string(p.Body) +
					`"}`,
			}
		}
		token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
			"aud": claims["target_audience"], "exp": time.Now().Add(lifetime).Unix(),
		}).SignedString(issuerKey)
		return rig.Answer{Body: `{"id_token":"` + token + `"}`}
	})
	service = rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		_, err := jwt.Parse(strings.TrimPrefix(p.Header.Get("Authorization"), "Bearer "),
			func(*jwt.Token) (any, error) { return issuerKey, nil },
			jwt.WithAudience(service.URL), jwt.WithExpirationRequired())
		if err != nil {
			return rig.Answer{Status: http.StatusUnauthorized}
		}
		return rig.Answer{}
	})
	return tokens, service
}

func TestAnIDTokenIsKeptUntilItIsAboutToExpire(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	for _, c := range []struct {
		queue                string
		lifetime             time.Duration
		concurrency, fetches int
	}{{"kept", time.Hour, 8, 1}, {"renewed", 4 * time.Minute, 1, 10}} {
		tokens, service := google(t, c.lifetime)
		g.PublishMany(c.queue, 10, func(i int) rig.JSON { return rig.JSON{"data": i} })
		saved := g.Put("/queues/"+c.queue+"/targets/run", rig.JSON{
			"url": service.URL + "/path?a=1", "concurrency": c.concurrency,
			"auth": rig.JSON{"type": "google", "serviceAccount": keyFile(serviceAccount, tokens.URL)},
		})
		want(t, c.queue+": acked", g.AwaitDrained(c.queue).Acked, 10)
		want(t, c.queue+": tokens fetched", len(tokens.Pushes()), c.fetches)
		wantAbsent(t, string(saved.Body)+g.Log(), "PRIVATE KEY", "key-1")
	}
}

func TestWithoutTheRightIDTokenAServiceIsNotReached(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	tokens, service := google(t, time.Hour)
	redirect := rig.NewReceiver(t, func(rig.Push) rig.Answer {
		return rig.Answer{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {tokens.URL}}}
	})
	put := func(auth rig.JSON) rig.Reply {
		auth["type"] = "google"
		return g.Do("PUT", "/queues/q/targets/run", rig.JSON{"url": service.URL, "auth": auth})
	}
	for reason, auth := range map[string]rig.JSON{
		"answered 400 invalid_grant No such account.": {"serviceAccount": keyFile("other@example.com", tokens.URL)},
		"answered 307":                   {"serviceAccount": keyFile(serviceAccount, redirect.URL)},
		"is this gateway's own listener": {"serviceAccount": keyFile(serviceAccount, g.URL+"/token")},
		`"status":401`: {
			"serviceAccount": keyFile(serviceAccount, tokens.URL), "audience": "another",
		},
	} {
		want(t, "saved", put(auth).OK(), true)
		trial := string(g.Post("/queues/q/targets/run/test", nil).Body)
		if !strings.Contains(trial, reason) || !strings.Contains(trial, "not_reached") {
			t.Errorf("want %q in %s", reason, trial)
		}
		wantAbsent(t, trial, "assertion")
	}

	for field, value := range map[string]string{
		"type": "external_account", "private_key": "junk", "token_uri": "junk",
	} {
		file := keyFile(serviceAccount, tokens.URL)
		file[field] = value
		reply := put(rig.JSON{"serviceAccount": file})
		if reply.Status != http.StatusBadRequest || !strings.Contains(string(reply.Body), field) {
			t.Errorf("a bad %s: %s", field, reply)
		}
	}
}
