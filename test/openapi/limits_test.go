package openapi_test

import (
	"net/http"

	"sluice/test/rig"
)

func useLimits(c *rig.Client) {
	const limit, queue = "/limits/api", "/queues/limited"
	hourly := object{"limit": 1, "perMs": 3_600_000}
	c.Put(limit, object{})
	c.Put(limit, object{"concurrency": 1, "rate": hourly, "perGroup": object{"concurrency": 1, "rate": hourly}})
	c.Patch(queue, object{"limits": []string{"api"}, "expireAfterMs": 600_000})
	c.Publish("limited", object{"data": 1, "group": "acme", "priority": 10, "expiresAt": "2100-01-01T00:00:00Z"})
	c.Publish("limited", object{"data": 2, "group": "acme", "expireAfterMs": 600_000})
	lease(c, "limited")
	c.Get(queue)
	c.Get(queue + "/messages?group=acme")
	c.Post(queue+"/purge?group=globex", object{"group": "globex"})
	c.Get(limit)
	c.Get("/limits")
	c.Do(http.MethodDelete, limit, nil)
}
