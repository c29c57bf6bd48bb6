package sources

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/test/rig"
)

func sign(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func messages(g *rig.Client, queue, filter string) []rig.Message {
	return rig.As[struct{ Messages []rig.Message }](g.Get("/queues/" + queue + "/messages?" + filter)).Messages
}

// atOnce makes n requests together, and expects one status from all.
func atOnce(t *testing.T, n, status int, try func(i int) (rig.Reply, error)) {
	t.Helper()
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if reply, err := try(i); err != nil || reply.Status != status {
				t.Errorf("request %d: %s, %v", i, reply, err)
			}
		})
	}
	all.Wait()
}

func TestTenSimultaneousPostsOfOneEventStoreOneMessage(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		g := rig.Start(t, store)
		url := save(g.Client, "stripe", rig.JSON{
			"id": "body.id", "verify": rig.JSON{"scheme": "stripe", "secret": "whsec_test"},
		})
		event, now := `{"id":"evt_1","type":"invoice.paid"}`, strconv.FormatInt(time.Now().Unix(), 10)
		stripe := provider(g.Client, "Stripe-Signature", "t="+now+",v1="+sign("whsec_test", now+"."+event))

		atOnce(t, 10, http.StatusOK, func(int) (rig.Reply, error) { return stripe.Try("POST", url, event) })
		want(t, "stored", g.Queue("stripe").Ready, 1)
		want(t, "counts", read(g.Client, "stripe").Counts, counts{Accepted: 1, Duplicate: 9})

		g.Put("/queues/stripe/targets/n8n", rig.JSON{"url": rig.NewReceiver(t, rig.Accept).URL})
		g.AwaitDrained("stripe")
		want(t, "a repeat after the ack", string(stripe.Post(url, event).Body), `{"outcome":"duplicate"}`)
		want(t, "published", g.Queue("stripe").Published, 1)
	})
}

func TestOneMessageAndThreeStatusEventsGiveOneDelivery(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		const message = "body.entry[0].changes[0].value.messages[0]"
		g, workflow := rig.Start(t, store), rig.NewReceiver(t, rig.Accept)
		url := save(g.Client, "whatsapp", rig.JSON{
			"routes": []rig.JSON{{"queue": "chat", "when": message + " != nil"}}, "id": message + ".id",
			"key":    message + ".from",
			"verify": rig.JSON{"scheme": "meta", "secret": "app-secret", "token": "chosen"},
		})
		g.Put("/queues/chat/targets/n8n", rig.JSON{"url": workflow.URL})
		for _, value := range []string{
			`"messages":[{"from":"15550100","id":"wamid.1","type":"text","text":{"body":"hi"}}]`,
			`"statuses":[{"id":"wamid.2","status":"sent"}]`,
			`"statuses":[{"id":"wamid.2","status":"delivered"}]`,
			`"statuses":[{"id":"wamid.2","status":"read"}]`,
		} {
			event := `{"object":"whatsapp_business_account","entry":[{"changes":[{"field":"messages","value":{` +
				value + `}}]}]}`
			want(t, "status",
				provider(g.Client, "X-Hub-Signature-256", "sha256="+sign("app-secret", event)).Post(url, event).Status,
				http.StatusOK)
		}

		g.AwaitDrained("chat")
		push, seen := workflow.Next(), read(g.Client, "whatsapp")
		want(t, "deliveries", len(workflow.Pushes()), 1)
		want(t, "id and key", push.MessageID+" "+push.Key, "whatsapp:wamid.1 15550100")
		want(t, "counts", seen.Counts, counts{Accepted: 1, Filtered: 3})
		want(t, "the newest filtered request is shown first", strings.Contains(seen.LastFiltered[0].Body, `"read"`),
			true)
	})
}

func TestChallenges(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	meta := save(g.Client, "meta", rig.JSON{"verify": rig.JSON{"scheme": "meta", "secret": "s", "token": "a b&c"}})
	challenge := meta + "?hub.mode=subscribe&hub.challenge=%3Cb%3E1158201444&hub.verify_token="
	reply := provider(g.Client).Get(challenge + url.QueryEscape("a b&c"))
	want(t, "Meta's challenge", reply.Header.Get("Content-Type")+" "+string(reply.Body),
		"text/plain; charset=utf-8 <b>1158201444")
	want(t, "a wrong verify token", provider(g.Client).Do("GET", challenge+"mistyped", nil).Status,
		http.StatusUnauthorized)
	wantAbsent(t, string(g.Get("/sources/meta").Body), "mistyped")

	slack := save(g.Client, "slack", rig.JSON{"verify": rig.JSON{"scheme": "slack", "secret": "s"}})
	now := strconv.FormatInt(time.Now().Unix(), 10)
	post := func(secret, body string) rig.Reply {
		return provider(g.Client, "X-Slack-Request-Timestamp", now, "X-Slack-Signature",
			"v0="+sign(secret, "v0:"+now+":"+body)).Do("POST", slack, body)
	}
	const verification = `{"token":"t","challenge":"3eZbrw1a","type":"url_verification"}`
	want(t, "Slack's challenge", post("s", verification).String(), "200 3eZbrw1a")
	want(t, "a forged challenge", post("other", verification).Status, http.StatusUnauthorized)
	want(t, "Slack's certificate check",
		provider(g.Client, "Content-Type", formType).Post(slack, "ssl_check=1&token=t").String(), "200 ")
	want(t, "an event gets no text for Slack to show", post("s", `{"type":"event_callback"}`).String(), "200 ")

	open := save(g.Client, "open", rig.JSON{})
	provider(g.Client).Get(open)
	want(t, "HEAD", provider(g.Client).Do("HEAD", open+"?a=1", nil).Status, http.StatusOK)
	want(t, "stored by meta, slack and open",
		[3]int{g.Queue("meta").Ready, g.Queue("slack").Ready, g.Queue("open").Ready}, [3]int{0, 1, 0})
}

func TestIDsAndKeysNeverCollide(t *testing.T) {
	t.Parallel()
	g, long := rig.Start(t, rig.Embedded), strings.Repeat("é", 600)
	ids := []string{
		`9007199254740992`, `9007199254740993`, `18446744073709551616`, `18446744073709551617`, `"` + long + `a"`,
		`"` + long + `b"`,
	}
	for _, name := range []string{"north", "south"} {
		url := save(g.Client, name, rig.JSON{"routes": []rig.JSON{{"queue": "all"}}, "id": "body.id", "key": "body.id"})
		for _, id := range slices.Concat(ids, ids, []string{`""`, `""`, `null`, `null`}) {
			provider(g.Client).Post(url, `{"id":`+id+`}`)
		}
		want(t, name, read(g.Client, name).Counts, counts{Accepted: len(ids) + 4, Duplicate: len(ids)})
	}
	want(t, "key", g.Message("all", "south:9007199254740993").Key, "9007199254740993")
	keys := map[string]bool{}
	for _, m := range messages(g.Client, "all", "limit=100") {
		keys[m.Key] = true
	}
	want(t, "different keys, and none", len(keys), len(ids)+1)
}

func TestEachMatchingQueueGetsOneCopyAndAFailedConditionADeadOne(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	url := save(g.Client, "shop", rig.JSON{"routes": []rig.JSON{
		{"queue": "all"}, {"queue": "all", "when": "body.total > 100"}, {"queue": "large", "when": "body.total > 100"},
	}})
	for _, body := range []string{`{"total":500}`, `{"total":5}`, `{}`, `{"total":"many"}`} {
		provider(g.Client).Post(url, body)
	}
	all, large := g.Queue("all"), g.Queue("large")
	want(t, "ready and dead in each", [4]int{all.Ready, all.Dead, large.Ready, large.Dead}, [4]int{4, 0, 1, 1})
	dead := g.Message("large", messages(g.Client, "large", "state=dead&q=many")[0].ID)
	if !strings.Contains(dead.Attempts[0].Response, "Source 'shop': routes.2.when failed") {
		t.Errorf("the reason is %+v", dead.Attempts)
	}
}

func TestARetryAfterAPartialFailureStoresOnlyWhatIsMissing(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		g := rig.Start(t, store)
		for name, id := range map[string]string{"with-id": "body.id", "without-id": ""} {
			free, full := name+"-free", name+"-full"
			url := save(g.Client, name, rig.JSON{"id": id, "routes": []rig.JSON{{"queue": free}, {"queue": full}}})
			g.Put("/queues/"+free+"/targets/n8n", rig.JSON{"url": rig.NewReceiver(t, rig.Accept).URL})
			g.Patch("/queues/"+full, rig.JSON{"maxDepth": 1})
			g.Publish(full, rig.JSON{"data": "filler"})
			for range 2 {
				want(t, name+": status while one queue is full", provider(g.Client).Do("POST", url, `{"id":1}`).Status,
					http.StatusServiceUnavailable)
				g.AwaitDrained(free)
			}

			g.Patch("/queues/"+full, rig.JSON{"maxDepth": 10})
			g.Restart()
			provider(g.Client).Post(url, `{"id":1}`)
			want(t, name+": published in each", [2]int{g.Queue(free).Published, g.Queue(full).Published - 1}, [2]int{
				1, 1,
			})
		}
		provider(g.Client).Post(read(g.Client, "without-id").URL, `{"id":1}`)
		want(t, "an equal request after a success is a new event", g.Queue("without-id-free").Published, 2)
	})
}

func TestCountsAddUpOverGatewaysAndKeepNoCredentials(t *testing.T) {
	t.Parallel()
	first := rig.Start(t, rig.Redis)
	gateways := []*rig.Gateway{first, first.Peer(), first.Peer()}
	path := strings.TrimPrefix(save(first.Client, "github", rig.JSON{
		"routes": []rig.JSON{{"queue": "pushes", "when": `body.keep`}},
		"verify": rig.JSON{"scheme": "github", "secret": "right"},
	}), first.URL)
	const dropped = `{"keep":false,"token":"in-body"}`
	flood := func(status int, secret, body string) {
		atOnce(t, 60, status, func(i int) (rig.Reply, error) {
			return provider(gateways[i%3].Client, "X-Hub-Signature-256", "sha256="+sign(secret, body), "Authorization",
				"Bearer in-header").
				Try("POST", path+"?api_key=in-query&page=2", body)
		})
	}
	flood(http.StatusUnauthorized, "wrong", dropped)
	flood(http.StatusOK, "right", dropped)
	flood(http.StatusOK, "right", `{"keep":true}`)

	seen := rig.Await(t, "every gateway's counts", func() (source, bool) {
		s := read(first.Client, "github")
		return s, s.Counts == counts{Accepted: 60, Filtered: 60, Refused: 60}
	})
	want(t, "samples kept", [2]int{len(seen.LastFiltered), len(seen.LastRefused)}, [2]int{5, 5})
	want(t, "reason", seen.LastRefused[0].Reason,
		"not verified: the signature in x-hub-signature-256 does not match; check the source's secret")
	want(t, "query", seen.LastFiltered[0].Query, "api_key=[hidden]&page=2")
	wantAbsent(t, string(first.Get("/sources/github").Body), "in-body", "in-header", "in-query", sign("right", dropped))
}

func TestCountsOutliveACleanStop(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	provider(g.Client).Post(save(g.Client, "shop", rig.JSON{}), "{}")
	g.Stop()
	g.Restart()
	want(t, "counts", read(g.Client, "shop").Counts, counts{Accepted: 1})
}
