package sources

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

var guideFile = regexp.MustCompile("(?s)```js\n(// (\\w+\\.mjs)\n.*?)```")

// serveGuide runs the code of docs/functions.md as it is printed.
func serveGuide(t *testing.T, secret string) (platform *child.Process, url string) {
	t.Helper()
	guide, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "functions.md"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, file := range guideFile.FindAllSubmatch(guide, -1) {
		if err := os.WriteFile(filepath.Join(dir, string(file[2])), file[1], 0o600); err != nil {
			t.Fatal(err)
		}
	}
	node := exec.Command("node", "testdata/platform.ts", dir)
	node.Env = append(os.Environ(), "SLUICE_SECRET="+secret)
	if platform, err = child.Start(node); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(platform.Kill)
	if url, err = platform.Line("http://127.0.0.1:"); err != nil {
		t.Fatal(err)
	}
	return platform, strings.TrimSpace(url)
}

func TestTheGuidesHandlerRunsOnlyWhatSluiceSigned(t *testing.T) {
	t.Parallel()
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	g := rig.Start(t, rig.Embedded)
	platform, base := serveGuide(t, secret)
	signer, _ := standardwebhooks.NewWebhook(secret)

	for _, shape := range []string{"worker", "lambda", "lambda-base64"} {
		url, target := base+"/"+shape, "/queues/"+shape+"/targets/fn"
		g.Put(target, rig.JSON{"url": url, "secret": secret})
		g.Publish(shape, rig.JSON{"id": shape + "-1", "data": "café"})
		g.AwaitDrained(shape)
		g.Post(target+"/rotate", nil) // the handler still has the old secret
		g.Publish(shape, rig.JSON{"id": shape + "-2", "data": "rotated"})
		want(t, shape+": acked", g.AwaitDrained(shape).Acked, 2)
		if _, err := platform.Line(shape + "-1 café"); err != nil {
			t.Error(err)
		}

		post := func(at time.Time, signed, sent string) int {
			signature, _ := signer.Sign("msg_1", at, []byte(signed))
			return provider(g.Client, "Webhook-Id", "msg_1", "Webhook-Timestamp", fmt.Sprint(at.Unix()),
				"Webhook-Signature", signature).Do("POST", url, sent).Status
		}
		const forged = `{"messageId":"forged"}`
		want(t, shape+": signed", post(time.Now(), `{}`, `{}`), http.StatusOK)
		want(t, shape+": altered", post(time.Now(), `{}`, forged), http.StatusUnauthorized)
		want(t, shape+": replayed", post(time.Now().Add(-6*time.Minute), forged, forged), http.StatusUnauthorized)
		want(t, shape+": unsigned", provider(g.Client).Do("POST", url, forged).Status, http.StatusUnauthorized)
		want(t, shape+": failing work", post(time.Now(), `null`, `null`), http.StatusInternalServerError)
	}
	want(t, "a forged request ran", strings.Contains(platform.Output(), "forged"), false)
}
