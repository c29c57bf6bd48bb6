package sources

import (
	"net/http"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestASourceGivesA4xxOnlyIfNoQueueHasACopy(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		g := rig.Start(t, store)
		routes := []rig.JSON{{"queue": "small"}, {"queue": "large"}}
		url := rig.As[struct{ URL string }](g.Put("/sources/shop", rig.JSON{"routes": routes})).URL
		g.Patch("/queues/small", rig.JSON{"maxMessageBytes": 1024})
		g.Patch("/queues/large", rig.JSON{"maxMessageBytes": 4096})
		expect := func(size, status, small, large int) rig.Reply {
			t.Helper()
			reply := g.Do(http.MethodPost, url, rig.JSON{"text": strings.Repeat("x", size)})
			inSmall, inLarge := g.Queue("small").Ready, g.Queue("large").Ready
			if reply.Status != status || inSmall != small || inLarge != large {
				t.Fatalf("got %s, with %d and %d stored", reply, inSmall, inLarge)
			}
			return reply
		}

		expect(5000, http.StatusRequestEntityTooLarge, 0, 0)
		for range 2 {
			reply := expect(2000, http.StatusServiceUnavailable, 0, 1)
			if !strings.Contains(reply.String(), "'small'") || reply.Header.Get("Retry-After") == "" {
				t.Errorf("the refusal does not say what to do: %s", reply)
			}
		}
		g.Patch("/queues/small", rig.JSON{"maxMessageBytes": 4096})
		expect(2000, http.StatusOK, 1, 1)
	})
}
