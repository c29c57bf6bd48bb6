package ui_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"sluice/test/rig"
	"sluice/webhooks/provider"
)

// choose chooses the provider of a scheme, and gives its preset.
func (b *tab) choose(scheme string) provider.Preset {
	b.t.Helper()
	for _, preset := range provider.Presets() {
		if preset.Scheme == scheme {
			b.fill("Provider", preset.Name)
			return preset
		}
	}
	b.t.Fatalf("no provider has the scheme %s", scheme)
	return provider.Preset{}
}

// pressEnter sends one event, as a keyboard does, so that the page can cancel it.
func (b *tab) pressEnter() {
	b.t.Helper()
	enter := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Text: "\r"}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, enter); err != nil {
		b.t.Fatal(err)
	}
}

func putSource(gateway *rig.Gateway, name string, settings rig.JSON) (url string) {
	return rig.As[struct{ URL string }](gateway.Put("/sources/"+name, settings)).URL
}

func routeTo(queue string) []rig.JSON { return []rig.JSON{{"queue": queue}} }

// sender is a client with no token, and with headers given as names and values in turn.
func sender(gateway *rig.Gateway, headers ...string) *rig.Client {
	client := gateway.WithToken("")
	client.Header = http.Header{}
	for i := 0; i < len(headers); i += 2 {
		client.Header.Set(headers[i], headers[i+1])
	}
	return client
}

func TestChoosingGitHubStoresADeliveryOnce(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	b.fill("Name", "repo")
	b.fill("Copy to queue", "pushes")
	github := b.choose("github")
	b.see(github.Where)
	b.fill(github.SecretName, "hub-secret")
	b.inspect("github-new-source")
	b.press("Add source")
	b.see(github.Where)

	const body = `{"ref":"refs/heads/main"}`
	mac := hmac.New(sha256.New, []byte("hub-secret"))
	mac.Write([]byte(body))
	client := sender(gateway, "X-GitHub-Delivery", "d-1", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	client.Post(b.copied(), body)
	client.Post(b.copied(), body)
	if ready := gateway.Queue("pushes").Ready; ready != 1 {
		t.Errorf("one delivery, sent twice, made %d messages", ready)
	}
}

func TestEachProviderFillsInItsPreset(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	for _, preset := range provider.Presets() {
		b.choose(preset.Scheme)
		b.see(preset.Where)
		b.wantValue(preset.SecretName, "")
		b.wantValue("Id", preset.ID)
		b.wantValue("Key", preset.Key)
		b.wantValue("Split", preset.Split)
		if preset.Reply != nil {
			b.wantValue("Reply's content type", preset.Reply.ContentType)
			b.wantValue("Reply's body", preset.Reply.Body)
		}
	}
	b.wantValue("Answer the provider with", "")
}

func TestSwitchingProviderKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	stripe := b.choose("stripe")
	b.fill("Key", "body.customer")
	b.fill("Id", stripe.ID) // typed, though it is the same
	b.choose("twilio")
	b.fill("Reply's body", "<Response><Hangup/></Response>")
	b.choose("msgraph")
	b.wantValue("Id", stripe.ID)
	b.wantValue("Key", "body.customer")
	b.wantValue("Reply's body", "<Response><Hangup/></Response>")

	// The page that a refusal brings still knows which values were the provider's.
	b.fill("Name", "mixed")
	b.refused("Add source", "Copy to queue", "Queue name")
	b.fill("Copy to queue", "events")
	github := b.choose("github")
	b.wantValue("Split", "")
	b.fill(github.SecretName, "hub-secret")
	b.press("Add source")
	wantIn(t, gateway.Get("/sources/mixed"), `"key":"body.customer"`, `Hangup`, `"contentType":"text/xml`)
}

func TestSavingKeepsEverySettingThatTheAPIMade(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	for name, settings := range map[string]rig.JSON{
		"bare-github": {"verify": rig.JSON{"scheme": "github", "secret": "hub-secret"}},
		"token": {
			"verify": rig.JSON{"scheme": "token", "signature": "query.key", "secret": "fixed-token"},
			"reply":  rig.JSON{"body": ""},
		},
		"everything": {
			"split": "body.events", "id": "item.id ??\n item.uuid", "key": "item.user", "dedupeMs": 0,
			"group": "item.account", "priority": "item.urgent ?\n 10 : 0",
			"reply": rig.JSON{"status": 202, "contentType": "text/csv", "body": "\n a,b\r\n"},
			"verify": rig.JSON{
				"scheme": "hmac", "secret": "hmac-secret", "algorithm": "sha512", "encoding": "base64", "prefix": "v1=",
				"signed": "headers.t + rawBody", "signature": "query.sig", "timestamp": "headers.t",
			},
			"handshake": rig.JSON{
				"when": `"challenge" in query`, "body": "query.challenge", "contentType": "text/csv", "unsigned": true,
				"headers": rig.JSON{"x-echo": "query.challenge"}, "status": 202, "verificationToken": "query.secret",
			},
		},
	} {
		settings["routes"] = routeTo("before")
		putSource(gateway, name, settings)
		want := rig.As[rig.JSON](gateway.Get("/sources/" + name))
		want["routes"] = []any{rig.JSON{"queue": "before"}, rig.JSON{"queue": "after"}}

		b.visit("source?name=" + name)
		b.inspect(name + "-source")
		b.fill("Copy to queue", "after")
		b.press("Save source")
		if got := rig.As[rig.JSON](gateway.Get("/sources/" + name)); !reflect.DeepEqual(got, want) {
			t.Errorf("saving %s gave\n%v, want\n%v", name, got, want)
		}
	}
}

func TestAPublicKeyIsNotKeptAsASharedSecret(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		t.Fatal(err)
	}
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	b.fill("Name", "mail")
	b.fill("Copy to queue", "events")
	secretName := b.choose("hmac").SecretName
	b.fill(secretName, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
	b.fill("Header", "X-Signature")
	b.fill("Algorithm", "ecdsa")
	b.press("Add source")
	b.press("Save source")
	wantIn(t, gateway.Get("/sources/mail"), `"algorithm":"ecdsa"`)

	b.fill("Algorithm", "sha256")
	b.refused("Save source", secretName, "Give the secret")
}

func TestTheRarerSettingsAreMadeAndClearedInTheForm(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	b.fill("Name", "tasks")
	b.fill("Copy to queue", "tasks")
	token := b.choose("token")
	b.fill("Header", "X-Key")
	b.fill("Split", "body.events")
	b.fill("Remember an id for", "1.5")
	b.click("Reply")
	b.fill("Answer the provider with", "A fixed reply")
	b.fill("Status", "202")
	b.fill("Reply's body", "[accepted]")
	b.click("Handshake")
	b.fill("A request is a handshake when", `"x-hook-secret" in headers`)
	b.fill("The provider", "does not sign the handshake")
	b.fill("Answer's headers", "X-Hook-Secret")
	b.refused("Add source", "Answer's headers", "has no colon")
	b.fill("Answer's headers", `X-Hook-Secret: headers["x-hook-secret"]`)
	b.fill(token.SecretName, "fixed-token")
	b.press("Add source")
	wantIn(t, gateway.Get("/sources/tasks"), `"dedupeMs":5400000`)

	url, events := b.copied(), `{"events":[1,2]}`
	if got := sender(gateway, "X-Hook-Secret", "abc").Post(url, "{}").Header.Get("X-Hook-Secret"); got != "abc" {
		t.Errorf("the handshake was answered with %q", got)
	}
	wantStatus(t, sender(gateway, "X-Key", "wrong").Do(http.MethodPost, url, events), http.StatusUnauthorized)
	reply := sender(gateway, "X-Key", "fixed-token").Post(url, events)
	if reply.String() != "202 [accepted]" || gateway.Queue("tasks").Ready != 2 {
		t.Errorf("two events got %s, and left %+v", reply, gateway.Queue("tasks"))
	}

	b.fill("Remember an id for", "")
	b.fill("Answer the provider with", "The usual reply")
	b.fill("A request is a handshake when", "")
	b.fill("Answer's headers", "")
	b.press("Save source")
	saved := rig.As[rig.JSON](gateway.Get("/sources/tasks"))
	if saved["dedupeMs"] != nil || saved["reply"] != nil || saved["handshake"] != nil {
		t.Errorf("clearing left %v", saved)
	}
}

func TestASampleIsTriedOnWhatIsTypedAndNothingIsSaved(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	b.fill("Sample body", `{"events": [{"n": 1, "user": "<i>ann</i>"}, {"n": 1}, {"n": 0}]}`)
	b.see("Copy to queue: Queue name")
	b.fill("Name", "repo")
	b.fill("Copy to queue", "pushes")
	github := b.choose("github")
	b.see("Outcome: Accepted", "id gives nothing for this request")
	b.fill(github.SecretName, "hub-secret")
	b.click("Headers, query and method")
	b.fill("Sample headers", "X-GitHub-Delivery: d-1")
	b.fill("Sample query", "shop=north")
	b.pressEnter() // which saves nothing either
	b.fill("Key", "query.shop")
	b.see("repo:d-1", "north")
	b.wantAbsent("id gives nothing", "hub-secret")

	b.fill("When", "body.events.length > 0")
	b.see("When: ", "len(")
	b.fill("Split", "body.events")
	b.fill("When", "item.n > 0")
	b.fill("Id", "item.n")
	b.fill("Key", "item.user")
	b.see("split into 3 members", "pushes", "repo:1", "<i>ann</i>", "Duplicate", "Filtered")
	b.inspect("sample-new-source")
	b.fill("Sample body", `{"events": [`)
	b.see("Outcome: Failed", "Dead in")
	b.fill("Sample headers", "no colon")
	b.see("Sample headers: Line 1 has no colon")

	wantStatus(t, gateway.Do(http.MethodGet, "/sources/repo", nil), http.StatusNotFound)
	wantStatus(t, gateway.Do(http.MethodGet, "/queues/pushes", nil), http.StatusNotFound)
	b.wantValue(github.SecretName, "hub-secret")
	b.press("Add source") // whatever is wrong with the sample
	wantIn(t, gateway.Get("/sources/repo"), `"split":"body.events"`, `"scheme":"github"`)
}

func TestAPickedRequestIsTheOneThatWasShown(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	url := putSource(gateway, "pay", rig.JSON{"routes": routeTo("payments")})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("source?name=pay")
	latin := sender(gateway, "Content-Type", "application/x-www-form-urlencoded; charset=windows-1252")
	latin.Post(url+"?shop=north", "name=J\xf6rg")
	b.see("name=J")

	// Selected text holds the list still, while the gateway forgets this request for newer ones.
	b.await("a selection", `() => (getSelection().selectAllChildren(document.querySelector('.picks code')), true)`)
	for i := range 10 {
		sender(gateway).Post(url, rig.JSON{"name": fmt.Sprint("newer ", i)})
	}
	b.click("Try this")
	b.fill("Key", `body.name + " at " + query.shop`)
	b.see("Jörg at north", "newer 9")
	b.fill("Id", "body.name")
	b.see("pay:Jörg")

	b.fill("Sample body", "name=Edited")
	b.see("Edited at north")
	if saved := rig.As[rig.JSON](gateway.Get("/sources/pay")); saved["key"] != nil {
		t.Errorf("trying saved %v", saved)
	}
}

func TestFailuresAndMissingIDsShowAsText(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	url := putSource(gateway, "shop", rig.JSON{
		"routes": []rig.JSON{{"queue": "orders", "when": "int(body.total) > 0"}}, "id": "body.id",
	})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("source?name=shop")
	b.wantAbsent("gave nothing", "Dead messages")

	const markup = `"><img src=x id=planted>`
	sender(gateway).Post(url, rig.JSON{"total": 1})
	sender(gateway, "X-Note", markup).Post(url, `{"total": "<img src=x id=planted>"}`)
	type activity struct{ LastFailed []struct{ Reason string } }
	reason := rig.As[activity](gateway.Get("/sources/shop")).LastFailed[0].Reason
	b.see("Failed\n1", reason, "The id gave nothing")
	b.click("Try this")
	b.see("Outcome: Failed")
	b.click(reason)
	b.see("x-note: " + markup)
	b.await("no planted element", `() => !document.getElementById('planted')`)
	b.inspect("failing-source")

	b.press("Dead messages in orders")
	b.see("id=planted")
	b.visit("sources")
	b.see("Failed", reason)
	b.await("the count of failures", `() => document.querySelector('[data-label=Failed]').innerText === '1'`)
	b.inspect("failing-sources")
}

func TestNotionsTokenIsShownUntilItIsTheSecret(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	b.fill("Name", "wiki")
	b.fill("Copy to queue", "pages")
	notion := b.choose("notion")
	b.await("a word on the secret", `() => document.activeElement.form['verify.secret'].placeholder.includes('until')`)
	b.press("Add source")

	const token = "secret_<b>from-notion</b>"
	sender(gateway).Post(b.copied(), rig.JSON{"verification_token": token})
	b.see(token, "Paste it at Notion")
	b.inspect("notion-source")
	b.fill(notion.SecretName, token)
	b.press("Save source")
	b.wantAbsent("from-notion")

	url := putSource(gateway, "tasks", rig.JSON{
		"routes": routeTo("tasks"), "verify": rig.JSON{"scheme": "hmac", "header": "x-hook-signature"},
		"handshake": rig.JSON{"when": `"secret" in query`, "unsigned": true, "verificationToken": "query.secret"},
	})
	sender(gateway).Post(url+"?secret=from-a-handshake", "{}")
	b.visit("source?name=tasks")
	b.see("The handshake has brought a secret", "from-a-handshake")
}
