package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

func wantAbsent(t *testing.T, log string, secrets ...string) {
	t.Helper()
	for line := range strings.Lines(log) {
		for _, secret := range secrets {
			if strings.Contains(line, secret) {
				t.Fatalf("the log gives away %q:\n%s", secret, line)
			}
		}
	}
}

func printedToken(t *testing.T, gateway *rig.Gateway) string {
	t.Helper()
	result := gateway.Run("token")
	token := strings.TrimSpace(result.Stdout)
	if result.Code != 0 || len(token) < 32 {
		t.Fatalf("gateway token gave %+v, want a long token", result)
	}
	return token
}

func TestAGeneratedTokenIsRequiredKeptAndNeverLogged(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store, "API_TOKEN=", "LOG_LEVEL=debug")
		token := printedToken(t, gateway)

		for _, wrong := range []string{"", token + "x"} {
			wantRefusal(t, gateway.WithToken(wrong).Do(http.MethodGet, "/queues", nil), http.StatusUnauthorized,
				"token")
		}
		gateway.WithToken(token).Get("/queues")
		gateway.Restart()
		gateway.WithToken(token).Get("/queues")

		gateway.Stop()
		wantAbsent(t, gateway.Log(), token)
	})
}

func TestOnlyItsOwnerCanReadTheTokenFile(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded, "API_TOKEN=")
	file := filepath.Join(gateway.DataDir, "api-token")

	info, err := os.Stat(file)
	if err != nil {
		t.Fatal(err)
	}
	if mode := info.Mode().Perm(); mode != 0o600 {
		t.Errorf("the token file has mode %o, want 600", mode)
	}
	if saved, err := os.ReadFile(file); strings.TrimSpace(string(saved)) != printedToken(t, gateway) {
		t.Errorf("the file holds %q (%v), which is not what gateway token prints", saved, err)
	}
}

func TestGatewaysOnOneRedisShareTheGeneratedToken(t *testing.T) {
	t.Parallel()
	first := rig.Start(t, rig.Redis, "API_TOKEN=")
	first.Peer().WithToken(printedToken(t, first)).Get("/queues")
}

func TestTheLogIsJSONAndHoldsNoSecretWhateverBecomesOfAPush(t *testing.T) {
	t.Parallel()
	// Everything secret that the test makes up contains this word.
	const hush = "hush"
	redis := redistest.Start(t, "--requirepass", hush)
	gateway := rig.Start(t, rig.RedisAt("redis://:"+hush+"@"+redis.Addr), "LOG_LEVEL=debug")
	receiver := rig.NewReceiver(t, func(push rig.Push) rig.Answer {
		switch push.Queue {
		case "fails":
			return rig.Answer{Status: http.StatusInternalServerError}
		case "is-unknown": // as Express, and so n8n, answers
			return rig.Answer{Status: http.StatusNotFound, Body: "Cannot POST " + push.URI}
		case "redirects":
			return rig.Answer{Status: http.StatusPermanentRedirect, Header: http.Header{"Location": {push.URI + "/"}}}
		case "hangs":
			push.HoldUntil(nil)
		}
		return rig.Answer{}
	})
	host := strings.TrimPrefix(receiver.URL, "http://")

	secrets := []string{hush, rig.Token}
	for outcome, origin := range map[string]string{
		"succeeds": "http://", "fails": "http://", "is-unknown": "http://", "redirects": "http://", "hangs": "http://",
		"has-no-tls": "https://", "has-a-password": "https://user:" + hush + "@",
	} {
		target := rig.JSON{
			"url": origin + host + "/hooks/" + hush + "?key=" + hush, "headers": rig.JSON{"X-Api-Key": hush},
			"timeoutMs": 1000, "leaseMs": 1000,
		}
		if outcome == "fails" {
			target["auth"] = rig.JSON{"type": "jwt", "secret": strings.Repeat(hush, 8), "algorithm": "HS256"}
		}
		gateway.Patch("/queues/"+outcome, attempts(1))
		secret := rig.As[rig.Target](gateway.Put("/queues/"+outcome+"/targets/shop", target)).Secret
		secrets = append(secrets, strings.TrimPrefix(secret, "whsec_"))
		gateway.Publish(outcome, order(0))
		rig.Await(t, "the push that "+outcome+" to end or its target to go down", func() (rig.Queue, bool) {
			q := gateway.Queue(outcome)
			return q, q.Acked+q.Dead == 1 || gateway.Target(outcome, "shop").State == "down"
		})
	}
	for _, push := range receiver.Pushes() {
		gateway.Do(http.MethodPost, push.LeaseURL+"/extend", rig.JSON{"leaseMs": 1000})
		secrets = append(secrets, path.Base(push.LeaseURL))
	}
	redis.Kill()
	gateway.Do(http.MethodPost, messagesPath, order(0))
	gateway.Stop()

	wantAbsent(t, gateway.Log(), secrets...)
	for line := range strings.Lines(gateway.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}
