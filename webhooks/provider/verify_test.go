package provider

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/webhooks"
)

// Each example is named for where it comes from. Stripe, Shopify and Meta publish no secret
// with theirs, so those were computed with openssl, by each provider's description.
var examples = []struct {
	name     string
	verify   Verify
	signedAt int64 // 0 if the scheme has no timestamp
	body     string
	headers  []Header
}{
	{
		"the tests of the Standard Webhooks libraries, beside a replaced secret's signature",
		Verify{
			Scheme: "standard", Secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
		}, 1614265330, `{"test": 2432232314}`,
		[]Header{
			{"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"}, {"webhook-timestamp", "1614265330"},
			{"webhook-signature", "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		},
	},
	{
		"Svix's Verifying Webhooks Manually",
		Verify{Scheme: "standard", Secret: "whsec_plJ3nmyCDGBKInavdOK15jsl"}, 1731705121,
		`{"event_type":"ping","data":{"success":true}}`,
		[]Header{
			{"svix-id", "msg_loFOjxBNrRLzqYUf"}, {"svix-timestamp", "1731705121"},
			{"svix-signature", "v1,rAvfW3dJ/X/qxhsaXPOyyCGmRKsaKWcsNccKXlIktD0="},
		},
	},
	{
		"GitHub's Validating webhook deliveries",
		Verify{Scheme: "github", Secret: "It's a Secret to Everybody"}, 0, "Hello, World!",
		[]Header{{"x-hub-signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}},
	},
	{
		"Slack's Verifying requests from Slack",
		Verify{Scheme: "slack", Secret: "8f742231b10e8888abcd99yyyzzz85a5"}, 1531420618,
		"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow" +
			"&channel_id=G8PSS9T3V&channel_name=foobar" +
			"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
			"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J" +
			"%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
			"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
		[]Header{
			{"x-slack-request-timestamp", "1531420618"},
			{"x-slack-signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"},
		},
	},
	{
		"openssl, as Stripe while a secret is replaced",
		Verify{Scheme: "stripe", Secret: "whsec_test"}, 1700000000, `{"id":"evt_1"}`,
		[]Header{
			{
				"stripe-signature",
				"t=1700000000,v1=00,v1=c89214b5b5da833daed6f0b8c5bb6bd58cea9022bd80ccc78230f3942d632925,v0=00",
			},
		},
	},
	{
		"openssl, as Shopify",
		Verify{Scheme: "shopify", Secret: "client-secret"}, 0, `{"id":820982911946154508}`,
		[]Header{{"x-shopify-hmac-sha256", "86oNkr3RgHHSlCjuKUarmKBmLXMuYhHem6fxBoi9Cac="}},
	},
	{
		"openssl, as Meta",
		Verify{Scheme: "meta", Secret: "app-secret", Token: "t"}, 0, `{"text":"\u00e4"}`,
		[]Header{{"x-hub-signature-256", "sha256=b78978c1eeb89734bf53260279471b0edca82f2e02d591d0543d572313aa0af4"}},
	},
	{
		"RFC 2202's second case, in capitals after a prefix",
		Verify{
			Scheme: "hmac", Secret: "Jefe", HMAC: HMAC{Header: "X-Sig", Algorithm: "SHA-1", Prefix: "sha1="},
		}, 0, "what do ya want for nothing?",
		[]Header{{"x-sig", "sha1=EFFCDF6AE5EB2FA2D27416D5F184DF9C259A7C79"}},
	},
	{
		"RFC 4231's second case, in base64url",
		Verify{
			Scheme: "hmac", Secret: "Jefe", HMAC: HMAC{Header: "X-Sig", Algorithm: "sha512", Encoding: "base64url"},
		}, 0, "what do ya want for nothing?",
		[]Header{{"x-sig", "Fkt6e_z4GeLjlfvnO1bgo4e9ZCIugx_WECcM1-olBVSXWL91wFqZSm0DT2X48Ob9yuqxo01Ka0tjbgcKOLznNw"}},
	},
}

func TestEachSchemeAcceptsItsExampleAndNothingNearIt(t *testing.T) {
	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			if err := example.verify.Check(); err != nil {
				t.Fatal(err)
			}
			v, err := NewVerifier(example.verify)
			if err != nil {
				t.Fatal(err)
			}
			expect := func(what string, valid bool, body string, headers []Header, age int64) {
				t.Helper()
				err := v.Verify(&Request{Headers: headers, Body: []byte(body)}, time.Unix(example.signedAt+age, 0))
				if valid != (err == nil) || valid == errors.Is(err, ErrUnverified) {
					t.Errorf("%s: %v", what, err)
				}
			}
			expect("as it is", true, example.body, example.headers, 0)
			expect("5 minutes old", true, example.body, example.headers, 300)
			expect("older", example.signedAt == 0, example.body, example.headers, 301)
			expect("from the future", example.signedAt == 0, example.body, example.headers, -301)
			expect("with another body", false, example.body+" ", example.headers, 0)
			for i, h := range example.headers {
				with := func(value string) []Header {
					return slices.Replace(slices.Clone(example.headers), i, i+1, Header{h.Name, value})
				}
				expect("without "+h.Name, false, example.body, with(""), 0)
				expect("with half of "+h.Name, false, example.body, with(h.Value[:len(h.Value)/2]), 0)
				other := strings.ReplaceAll(h.Value, "v1", "v0")
				if other != h.Value {
					expect("under another version", false, example.body, with(other), 0)
				}
			}
		})
	}
}

func FuzzNoSignatureHeaderPassesWithoutTheSecret(f *testing.F) {
	f.Add("t=1700000000,v1=00", "1700000000")
	f.Add("v1,AAAA v1a,= sha256=", "-1")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, signature, timestamp string) {
		r := &Request{Body: []byte("{}")}
		for _, name := range []string{"webhook-signature", "x-hub-signature-256", "stripe-signature",
			"x-shopify-hmac-sha256", "x-slack-signature"} {
			r.Headers = append(r.Headers, Header{name, signature})
		}
		r.Headers = append(r.Headers, Header{"webhook-id", "1"}, Header{"webhook-timestamp", timestamp},
			Header{"x-slack-request-timestamp", timestamp})
		for _, scheme := range []string{"standard", "github", "stripe", "shopify", "slack", "meta"} {
			v, err := NewVerifier(Verify{Scheme: scheme, Secret: webhooks.NewSecret()})
			if err == nil {
				err = v.Verify(r, time.Unix(1700000000, 0))
			}
			if !errors.Is(err, ErrUnverified) {
				t.Fatalf("%s gave %v", scheme, err)
			}
		}
	})
}
