package sources

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"sluice/test/rig"
)

type tenancy struct {
	Group    string
	Priority int
}

func TestGroupAndPriorityComeFromEachMember(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		g, receiver := rig.Start(t, store), rig.NewReceiver(t, rig.Accept)
		url := save(g.Client, "shop", rig.JSON{"split": "body.events", "group": "item.tenant", "priority": "item.rank"})
		provider(g.Client).Post(url, `{"events": [{}, {"tenant": 7, "rank": "-5"}, {"tenant": "acme", "rank": 10}]}`)
		g.Put("/queues/shop/targets/n8n", rig.JSON{"url": receiver.URL})

		for _, wanted := range []tenancy{{"acme", 10}, {}, {"7", -5}} {
			push := receiver.Next()
			var got tenancy
			if err := json.Unmarshal(push.Body, &got); err != nil {
				t.Fatal(err)
			}
			want(t, "the envelope", got, wanted)
			if wanted == (tenancy{}) {
				wantAbsent(t, string(push.Body), `"group"`, `"priority"`, `"job"`)
			}
		}
	})
}

func TestAPriorityThatCannotBeOneLosesNothing(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	url := save(g.Client, "shop", rig.JSON{"group": "body.tenant", "priority": "body.rank"})

	dead := 0
	for _, c := range []struct {
		body, failure string
		tenancy
	}{
		{body: `{"tenant": "acme", "rank": 100}`, tenancy: tenancy{"acme", 100}},
		{body: `{"rank": " -100 "}`, tenancy: tenancy{Priority: -100}},
		{body: `{"rank": 3.0}`, tenancy: tenancy{Priority: 3}},
		{body: `{"rank": ""}`},
		{body: `{"rank": 101}`, failure: "priority gave 101"},
		{body: `{"rank": 1e300}`, failure: "priority gave"},
		{body: `{"rank": 1.5}`, failure: "priority gave no whole number"},
		{body: `{"rank": "NaN"}`, failure: "priority gave no whole number"},
		{body: `{"rank": "high"}`, failure: "priority gave no whole number"},
		{body: `{"tenant": {}}`, failure: "group gave neither text"},
	} {
		preview := rig.As[struct {
			Outcome string
			Members []struct {
				tenancy
				Error string
			}
		}](g.Post("/sources/shop/test", rig.JSON{"body": c.body}))
		member := preview.Members[0]
		want(t, c.body+": previewed", member.tenancy, c.tenancy)
		want(t, c.body+": says "+member.Error, strings.Contains(member.Error, c.failure), true)
		want(t, c.body+": failed", preview.Outcome == "failed", c.failure != "")
		want(t, c.body+": outcome", outcomeOf(provider(g.Client).Post(url, c.body)), preview.Outcome)
		if c.failure != "" {
			dead++
		}
	}
	want(t, "dead", g.Queue("shop").Dead, dead)

	long := rig.JSON{"tenant": strings.Repeat("x", 501)}
	want(t, "a long group", outcomeOf(provider(g.Client).Post(url, long)), "accepted")
	unfinished := g.Do(http.MethodPatch, "/sources/shop", rig.JSON{"priority": "1 +"})
	wantRefusal(t, unfinished, http.StatusBadRequest, "priority")
}
