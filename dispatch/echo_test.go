package dispatch

import (
	"cmp"
	"net/http"
	"net/url"
	"testing"
)

func TestAResultKeepsItsBytesUnlessItHoldsACredential(t *testing.T) {
	const hook = "5f0c2a9e-7b1d-4c3e-9a6f-123456789012"
	headers := map[string]string{
		"X-Env": "production", "X-Account": "123456789012", "X-Api-Key": "swordfish", "X-Shop": "Zq81LmPw03xTk",
		"X-Token": "pin",
	}
	for _, c := range []struct{ path, body, want string }{
		{path: "/api/documents", body: `{"next":"/api/documents?page=2","env":"production","account":123456789012}`},
		{path: "/api/documents", body: "a pin, and \xff\x00"},
		{"/a", `{"key":"swordfish","env":"production"}`, `{"key":"[hidden]","env":"production"}`},
		{"/a", "shop Zq81LmPw03xTk", "shop [hidden]"},
		{"/webhook/" + hook, "no webhook " + hook, "no webhook [hidden]"},
		{
			"/api/documents",
			`{"url":"\/api\/documents","k":"swordfish","x-token":"pin","X-Env":["production"],"n":123456789012}`,
			`{"url":"[hidden]","k":"[hidden]","x-token":"[hidden]","X-Env":["[hidden]"],"n":123456789012}`,
		},
	} {
		got := newEchoFilter(&url.URL{Path: c.path}, headers, nil).hide(c.body, http.Header{})
		if want := cmp.Or(c.want, c.body); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
