package ui_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sluice/test/rig"
)

// ask makes one request, with names and values of headers in turn, and follows no redirect.
// A form makes it a POST.
func ask(t *testing.T, target string, form url.Values, headers ...string) rig.Reply {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, target, strings.NewReader(form.Encode()))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Close = true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return rig.Reply{Status: response.StatusCode, Header: response.Header, Body: body}
}

func signIn(t *testing.T, base, token string, headers ...string) rig.Reply {
	t.Helper()
	return ask(t, base+"/ui/sign-in", url.Values{"token": {token}}, headers...)
}

func sessionOf(t *testing.T, reply rig.Reply) (cookie *http.Cookie, header string) {
	t.Helper()
	cookie, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie"))
	if err != nil {
		t.Fatalf("no session after %s", reply)
	}
	return cookie, cookie.Name + "=" + cookie.Value
}

func wantAdmitted(t *testing.T, when, base, session string, admitted bool) {
	t.Helper()
	reply := ask(t, base+"/ui/keys", nil, "Cookie", session)
	if reply.OK() != admitted || (!admitted && reply.Header.Get("Location") != "sign-in?next=keys") {
		t.Fatalf("%s: got %d to %q, want admitted to be %t", when, reply.Status, reply.Header.Get("Location"), admitted)
	}
}

func TestASessionHoldsEverywhereUntilSignOutOrANewToken(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Redis)
	peer := gateway.Peer()
	wantAdmitted(t, "with no cookie", gateway.URL, "", false)
	cookie, session := sessionOf(t, signIn(t, gateway.URL, " "+gateway.Token+"\r\n"))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure {
		t.Errorf("over plain HTTP the cookie is %+v", cookie)
	}
	wantAdmitted(t, "on another gateway", peer.URL, session, true)
	wantAdmitted(t, "with a damaged cookie", peer.URL, session[:len(session)-2], false)
	wantStatus(t, ask(t, gateway.URL+"/queues", nil, "Cookie", session), http.StatusUnauthorized)
	gateway.Restart()
	wantAdmitted(t, "after a restart", gateway.URL, session, true)

	_, other := sessionOf(t, signIn(t, gateway.URL, gateway.Token))
	ask(t, peer.URL+"/ui/sign-in", url.Values{"do": {"sign-out"}}, "Cookie", session)
	wantAdmitted(t, "after signing out elsewhere", gateway.URL, session, false)
	wantAdmitted(t, "in another session", gateway.URL, other, true)
	gateway.Restart("API_TOKEN=another-token-for-tests-0123456789")
	wantAdmitted(t, "after the token changed", gateway.URL, other, false)
}

func TestOnlyTheAPITokenSignsInAndFailuresAreLimited(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	key := rig.As[struct{ Token string }](gateway.Post("/keys", rig.JSON{
		"name": "all", "queues": []string{"*"}, "can": []string{"read", "publish"},
	})).Token
	wantStatus(t, ask(t, gateway.URL+"/ui/", nil, "Authorization", "Bearer "+gateway.Token), http.StatusOK)
	wantStatus(t, ask(t, gateway.URL+"/ui/", nil, "Authorization", "Bearer "+key), http.StatusSeeOther)

	for next, want := range map[string]string{
		"queue?queue=a%2Fb": "queue?queue=a%2Fb", "//127.0.0.1:1": "./", "http://127.0.0.1:1": "./", "../queues": "./",
	} {
		reply := ask(t, gateway.URL+"/ui/sign-in?next="+url.QueryEscape(next), url.Values{"token": {gateway.Token}})
		if got := reply.Header.Get("Location"); got != want {
			t.Errorf("signing in for %q leads to %q, want %q", next, got, want)
		}
	}

	_, session := sessionOf(t, signIn(t, gateway.URL, gateway.Token))
	wantStatus(t, signIn(t, gateway.URL, key), http.StatusForbidden)
	wantStatus(t, signIn(t, gateway.URL, ""), http.StatusForbidden)
	rig.Await(t, "failed sign-ins to be limited", func() (int, bool) {
		status := signIn(t, gateway.URL, "mistyped").Status
		return status, status == http.StatusTooManyRequests
	})
	wantAdmitted(t, "while sign-ins are limited", gateway.URL, session, true)
}

func TestAnotherSiteCanChangeNothing(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded, "AUTH_DISABLED=true", "PUBLIC_URL=https://sluice.test/prefix")
	gateway.Put("/queues/orders", nil)
	page := gateway.URL + "/ui/queue?queue=orders"
	for name, c := range map[string]struct {
		header, value string
		status        int
	}{
		"another site is refused":                 {"Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		"another port of the same host is too":    {"Sec-Fetch-Site", "same-site", http.StatusForbidden},
		"over plain HTTP, Origin tells":           {"Origin", "http://127.0.0.1:1", http.StatusForbidden},
		"a hidden origin is refused":              {"Origin", "null", http.StatusForbidden},
		"its own origin passes":                   {"Origin", gateway.URL, http.StatusSeeOther},
		"PUBLIC_URL passes, whatever Host may be": {"Origin", "https://sluice.test", http.StatusSeeOther},
	} {
		t.Run(name, func(t *testing.T) {
			wantStatus(t, ask(t, page, url.Values{"do": {"pause"}}, c.header, c.value), c.status)
		})
	}

	wantStatus(t, ask(t, page, url.Values{"do": {"delete"}}), http.StatusOK) // it only asks
	reply := ask(t, page+"&do=delete&confirmed=yes", nil)
	gateway.Get("/queues/orders")
	if policy := reply.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") ||
		!strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestItWorksUnderAPrefixBehindAnHTTPSProxy(t *testing.T) {
	t.Parallel()
	const prefix = "/tools/sluice"
	proxy := httptest.NewUnstartedServer(nil)
	public := "https://" + proxy.Listener.Addr().String() + prefix
	gateway := rig.Start(t, rig.Embedded, "PUBLIC_URL="+public)
	upstream, err := url.Parse(gateway.URL)
	if err != nil {
		t.Fatal(err)
	}
	// Like nginx by default, it sends no X-Forwarded headers and does not keep Host.
	proxy.Config.Handler = http.StripPrefix(prefix, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
	}})
	proxy.StartTLS()
	t.Cleanup(proxy.Close)

	gateway.Put("/queues/orders", nil)
	b := newTab(t, public)
	b.visit("../?from=elsewhere")
	b.see("API token")
	b.visit("queue?queue=orders")
	b.fill("API token", gateway.Token)
	b.press("Sign in")
	b.see("curl '" + public + "/queues/orders/messages'")
	b.press("Pause queue")
	b.see("Paused orders.")
	gateway.Publish("orders", rig.JSON{"data": 1})
	b.see("The queue is paused.")
	b.press("Sign out")
	b.visit("")
	b.see("API token")

	for _, header := range [][]string{{"Origin", strings.TrimSuffix(public, prefix)}, {"X-Forwarded-Proto", "https"}} {
		if cookie, _ := sessionOf(t, signIn(t, gateway.URL, gateway.Token, header...)); !cookie.Secure {
			t.Errorf("with %q the cookie is not Secure", header)
		}
	}
}

func TestOnATerminalStartUpPrintsALinkThatWorksOnce(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	// script gives the gateway a terminal. Its standard error, the log, stays a file.
	line := fmt.Sprintf("exec '%s' --api-port 0 --data-dir data 2>log", rig.Binary(t))
	command := exec.Command("script", "-qfc", line, "/dev/null")
	if runtime.GOOS == "darwin" {
		command = exec.Command("script", "-q", "/dev/null", "sh", "-c", line)
	}
	command.Dir, command.Env = folder, []string{}
	if _, err := command.StdinPipe(); err != nil { // it would stop at the end of its input
		t.Fatal(err)
	}
	terminal := start(t, command)
	// script passes a stop on to the gateway. Killing it only hangs up, which nohup ignores.
	t.Cleanup(func() { _, _ = terminal.Stop() })
	found := printed(t, terminal, "code=", `(http\S+)(/ui/sign-in\?code=(\w+))`)
	base, link, code := found[0], found[0]+found[1], found[2]

	_, session := sessionOf(t, ask(t, link, nil))
	wantAdmitted(t, "after the link", base, session, true)
	wantStatus(t, ask(t, link, nil), http.StatusForbidden)
	if log, err := os.ReadFile(filepath.Join(folder, "log")); err != nil ||
		!strings.Contains(string(log), "listening") || strings.Contains(string(log), code) {
		t.Errorf("the log (%v) must not have the link:\n%s", err, log)
	}

	quiet := rig.Start(t, rig.Embedded)
	quiet.Stop()
	if strings.Contains(quiet.Log(), "code=") {
		t.Errorf("off a terminal it printed:\n%s", quiet.Log())
	}
}
