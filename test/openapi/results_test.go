package openapi_test

import (
	"net/http"
	"strings"

	"sluice/test/rig"
)

func useResults(a *auditor, c *rig.Client) {
	const messages = "/queues/asked/messages"
	c.Post(messages+"?waitMs=1", object{"id": "json", "data": 1, "then": "reports"})
	c.Get(messages + "/json/result?waitMs=1")
	lease(c, "asked")
	c.Post(messages+"/json/ack", object{"result": object{"price": 12}})
	c.Post(messages+"?waitMs=1", object{"id": "json", "data": 1, "delayMs": 600_000})
	a.checkData("MessageReport", lease(c, "reports").Data)

	for _, end := range []struct{ id, verb, body string }{
		{"bytes", "ack", "\x00\xff"},
		{"large", "ack", strings.Repeat("x", 1<<20+1)},
		{"dead", "dead", `{"error":"no"}`},
	} {
		message := object{"idempotencyKey": end.id, "data": 1, "keepResult": true}
		c.Post(messages, message)
		c.Post(lease(c, "asked").LeaseURL+"/"+end.verb, end.body)
		c.Get(messages + "/" + end.id + "/result")
		c.Post(messages+"?waitMs=1000", message)
	}
	c.Do(http.MethodGet, messages+"/unknown/result", nil)

	form := object{"routes": []object{{"queue": "forms"}}, "reply": "result", "waitMs": 1}
	url := rig.As[struct{ URL string }](c.Put("/sources/form", form)).URL
	a.checkData("Unanswered", c.Post(url, object{}).Body)
}

func useJobs(a *auditor, c *rig.Client) {
	const queue = "/queues/pages"
	member := func(job string) object {
		return object{"data": 1, "then": "reports", "job": object{"id": job, "total": 2}}
	}
	c.Post(queue+"/batch", object{"messages": []object{member("closed"), member("open")}})
	c.Post(lease(c, "pages").LeaseURL+"/ack", nil)
	c.Post(queue+"/jobs/closed/close", nil)
	a.checkData("JobReport", lease(c, "reports").Data)
	c.Do(http.MethodPost, queue+"/messages", member("closed"))
	c.Get(queue + "/jobs/open")
	c.Get(queue + "/jobs?limit=5")
	c.Get(queue + "/messages?job=open")
	c.Post(queue+"/replay?job=open", object{"job": "open"})
}
