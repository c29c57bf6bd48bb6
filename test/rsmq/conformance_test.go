// Package rsmq_test drives rest-rsmq's routes and the import commands from outside.
package rsmq_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// start gives a gateway, and a client of its rest-rsmq routes.
func start(t *testing.T, store rig.Store, settings ...string) (*rig.Gateway, *rig.Client) {
	t.Helper()
	address := fmt.Sprint("127.0.0.1:", rig.FreePort(t))
	gateway := rig.Start(t, store, append(settings, "RSMQ_LISTEN="+address)...)
	return gateway, rig.NewClient(t, "http://"+address).WithToken(rig.Token)
}

// A step is a request and the exact answer to it. In both, {q} is the case's own queue and
// {id} is the last id that was sent. In an answer, {n} is any number.
type step struct {
	request, body string
	status        int
	answer        string
	mediaType     string
}

func ok(request, body, answer string) step {
	return step{request: request, body: body, status: http.StatusOK, answer: answer}
}

func refused(request, body, name, message string) step {
	return step{
		request: request, body: body, status: http.StatusInternalServerError,
		answer: fmt.Sprintf(`{"name":%q,"message":%q}`, name, message),
	}
}

func (s step) as(mediaType string) step {
	s.mediaType = mediaType
	return s
}

const (
	one, zero, nothing = `{"result":1}`, `{"result":0}`, `{}`
	sent               = `{"id":"{id}"}`
	strangerID         = "hpm1d1pghw8Rl52qPWktMO94mYZCAHWr"
	form               = "application/x-www-form-urlencoded"
)

func create(body string) step { return ok("POST /queues/{q}", body, one) }
func send(body string) step   { return ok("POST /messages/{q}", body, sent) }
func message(text string) string {
	return `{"message":"` + text + `"}`
}

func delivery(text string, rc int) string {
	return fmt.Sprintf(`{"id":"{id}","message":"%s","rc":%d,"fr":{n},"sent":{n}}`, text, rc)
}

func receive(text string, rc int) step { return ok("GET /messages/{q}", "", delivery(text, rc)) }

func attributes(vt, delay, maxsize, totalrecv, totalsent, msgs, hiddenmsgs int) string {
	return fmt.Sprintf(`{"vt":%d,"delay":%d,"maxsize":%d,"totalrecv":%d,"totalsent":%d,"created":{n},"modified":{n},`+
		`"msgs":%d,"hiddenmsgs":%d}`,
		vt, delay, maxsize, totalrecv, totalsent, msgs, hiddenmsgs)
}

func noQueue(request, body string) step {
	return refused(request, body, "queueNotFound", "Queue not found")
}

func badSeconds(request, body, field string) step {
	return refused(request, body, "invalidValue", field+" must be between 0 and 9999999")
}

func noRoute(request string) step {
	return step{
		request: request, status: http.StatusNotFound,
		answer: `{"name":"NOT_FOUND","message":"Cannot ` + request + `"}`,
	}
}

var (
	// A queue whose leases outlast the slowest test.
	patient = create(`{"vt":900}`)
	empty   = ok("GET /messages/{q}", "", nothing)
)

func tooLong(text string) step {
	return refused("POST /messages/{q}", message(text), "messageTooLong", "Message too long")
}

var conformance = map[string][]step{
	"a new queue has RSMQ's defaults": {create(""), ok("GET /queues/{q}", "", attributes(30, 0, 65536, 0, 0, 0, 0))},
	"a queue keeps the attributes that it was given": {
		create(`{"vt":9999999,"delay":9999999,"maxsize":1024,"other":true}`),
		ok("GET /queues/{q}", "", attributes(9999999, 9999999, 1024, 0, 0, 0, 0)),
	},
	"numbers are read as leading integers, and null is the default": {
		create(`{"vt":" 5x","delay":1.9,"maxsize":null}`),
		ok("GET /queues/{q}", "", attributes(5, 1, 65536, 0, 0, 0, 0)),
	},
	"creating a queue twice changes nothing": {
		create(`{"vt":0}`), refused("POST /queues/{q}", `{"vt":7}`, "queueExists", "Queue exists"),
		ok("GET /queues/{q}", "", attributes(0, 0, 65536, 0, 0, 0, 0)),
	},
	"a bad attribute creates nothing": {
		badSeconds("POST /queues/{q}", `{"vt":-1,"delay":-1}`, "vt"),
		badSeconds("POST /queues/{q}", `{"vt":""}`, "vt"),
		badSeconds("POST /queues/{q}", `{"vt":true}`, "vt"),
		badSeconds("POST /queues/{q}", `{"delay":10000000}`, "delay"),
		badSeconds("POST /queues/{q}", `{"delay":1e300}`, "delay"),
		refused("POST /queues/{q}", `{"maxsize":1023}`, "invalidValue", "maxsize must be between 1024 and 65536"),
		refused("POST /queues/{q}", `{"maxsize":65537}`, "invalidValue", "maxsize must be between 1024 and 65536"),
		noQueue("GET /queues/{q}", ""),
	},
	"names have up to 160 letters, digits, hyphens and underscores": {
		ok("POST /queues/"+strings.Repeat("a", 160), "", one), ok("POST /queues/QUEUES", "", one),
		refused("POST /queues/"+strings.Repeat("a", 161), "", "invalidFormat", "Invalid qname format"),
		refused("POST /queues/a:b", "", "invalidFormat", "Invalid qname format"),
		refused("GET /messages/a%20b", "", "invalidFormat", "Invalid qname format"),
	},
	"a deleted queue takes its messages and attributes with it": {
		create(`{"maxsize":2000}`), send(message("a")), ok("DELETE /queues/{q}", "", one),
		noQueue("DELETE /queues/{q}", ""),
		create(""), ok("GET /queues/{q}", "", attributes(30, 0, 65536, 0, 0, 0, 0)), empty,
	},
	"a missing queue is reported before other mistakes, and is never created": {
		noQueue("POST /messages/{q}", message("a")), noQueue("POST /messages/{q}", `{"message":1,"delay":-1}`),
		noQueue("GET /messages/{q}", ""), noQueue("GET /messages/{q}?vt=x", ""), noQueue("POST /messages/{q}/pop", ""),
		noQueue("PUT /messages/{q}/"+strangerID+"?vt=1", ""), noQueue("PUT /queues/{q}", `{"vt":1}`),
		ok("DELETE /messages/{q}/"+strangerID, "", zero), noQueue("GET /queues/{q}", ""),
	},
	"attributes are set one at a time": {
		create(`{"delay":3}`),
		ok("PUT /queues/{q}", `{"vt":7}`, attributes(7, 3, 65536, 0, 0, 0, 0)),
		ok("PUT /queues/{q}", `{"maxsize":-1,"delay":0}`, attributes(7, 0, -1, 0, 0, 0, 0)),
		refused("PUT /queues/{q}", `{"vt":null}`, "noAttributeSupplied", "No attribute was supplied"),
		badSeconds("PUT /queues/{q}", `{"vt":1,"delay":"x"}`, "delay"),
		ok("GET /queues/{q}", "", attributes(7, 0, -1, 0, 0, 0, 0)),
	},

	"a received message is hidden until it is deleted": {
		patient, send(message("a")), ok("GET /queues/{q}", "", attributes(900, 0, 65536, 0, 1, 1, 0)),
		receive("a", 1), empty, ok("GET /queues/{q}", "", attributes(900, 0, 65536, 1, 1, 1, 1)),
		ok("DELETE /messages/{q}/{id}", "", one), ok("DELETE /messages/{q}/{id}", "", zero),
		ok("GET /queues/{q}", "", attributes(900, 0, 65536, 1, 1, 0, 0)),
	},
	"a message is any string": {
		patient, send(message("")), receive("", 1), send(message(`{\"a\": 1}`)), receive(`{\"a\": 1}`, 1),
		send(message(`é😀<\u0000\n\ud83d`)), receive(`é😀<\u0000\n\ud83d`, 1),
	},
	"a message is nothing but a string": {
		patient,
		refused("POST /messages/{q}", `{"message":{"a":1}}`, "messageNotString", "Message must be a string"),
		refused("POST /messages/{q}", "", "messageNotString", "Message must be a string"),
		refused("POST /messages/{q}", "message=a", "messageNotString", "Message must be a string").as("text/plain"),
		badSeconds("POST /messages/{q}", `{"message":1,"delay":-1}`, "delay"),
	},
	"maxsize counts UTF-16 units": {
		create(`{"maxsize":1030}`),
		send(message(strings.Repeat("€", 1030))), tooLong(strings.Repeat("a", 1031)),
		send(message(strings.Repeat("😀", 515))), tooLong(strings.Repeat("😀", 515) + "a"),
		send(message(strings.Repeat(`\u0001`, 1030))), send(message(strings.Repeat(`\ud83d`, 1030))),
	},
	"a maxsize of -1 is the server's limit": {
		create(`{"maxsize":-1}`), send(message(strings.Repeat("a", 199_998))), tooLong(strings.Repeat("a", 199_999)),
	},
	"a message has its own delay, or else its queue's": {
		create(`{"delay":900}`), send(message("late")), empty,
		ok("GET /queues/{q}", "", attributes(30, 900, 65536, 0, 1, 1, 1)),
		send(`{"message":"later","delay":9999999}`), send(`{"message":"now","delay":0}`), receive("now", 1),
	},
	"a vt of 0 hides nothing": {
		patient, send(message("a")), ok("GET /messages/{q}?vt=0", "", delivery("a", 1)), receive("a", 2),
		badSeconds("GET /messages/{q}?vt=", "", "vt"), badSeconds("GET /messages/{q}?vt=10000000", "", "vt"),
	},
	"a queue's vt of 0 hides nothing": {
		create(`{"vt":0}`), send(message("a")), receive("a", 1), receive("a", 2), receive("a", 3),
	},
	"a waiting or delayed message can be deleted": {
		patient, send(message("a")), ok("DELETE /messages/{q}/{id}", "", one),
		send(`{"message":"b","delay":900}`), ok("DELETE /messages/{q}/{id}", "", one),
		ok("GET /queues/{q}", "", attributes(900, 0, 65536, 0, 2, 0, 0)),
	},
	"visibility can be changed in any state": {
		patient, send(message("a")),
		ok("PUT /messages/{q}/{id}?vt=900", "", one), empty,
		ok("PUT /messages/{q}/{id}?vt=0", "", one), receive("a", 1),
		ok("PUT /messages/{q}/{id}", `{"vt":9999999}`, one), empty,
		ok("PUT /messages/{q}/{id}?vt=900", `{"vt":0}`, one), receive("a", 2),
	},
	"changing visibility needs a vt and a message": {
		patient, send(message("a")), badSeconds("PUT /messages/{q}/{id}", "", "vt"),
		ok("PUT /messages/{q}/"+strangerID+"?vt=1", "", zero),
		refused("PUT /messages/{q}/short?vt=1", "", "invalidFormat", "Invalid id format"),
		refused("DELETE /messages/{q}/"+strangerID+"0123456789", "", "invalidFormat", "Invalid id format"),
	},
	"pop receives and deletes": {
		create(`{"vt":0}`), send(message("a")), ok("POST /messages/{q}/pop", "", delivery("a", 1)),
		ok("POST /messages/{q}/pop", "", nothing), ok("GET /queues/{q}", "", attributes(0, 0, 65536, 1, 1, 0, 0)),
	},

	"bodies may be forms": {
		create("vt=900&maxsize=2048").as(form), ok("GET /queues/{q}", "", attributes(900, 0, 2048, 0, 0, 0, 0)),
		send("message=a+b;%22%C3%A9&delay=0").as(form), receive(`a b;\"é`, 1),
		send("--x\r\nContent-Disposition: form-data; name=\"message\"\r\n\r\nparts\r\n--x--\r\n").
			as("multipart/form-data; boundary=x"),
		receive("parts", 1),
	},
	"JSON may have a BOM, or be called a form": {
		patient, send("\uFEFF" + message("a") + "\r\n").as(form), receive("a", 1),
	},
	"a body that cannot be read is 400, and stores nothing": {
		patient,
		{
			request: "POST /messages/{q}", body: `{"message":`, status: 400,
			answer: `{"name":"VALIDATION_ERROR","message":"Invalid request body. ` +
				`The body is not valid JSON: unexpected EOF, at byte {n}."}`,
		},
		{
			request: "POST /messages/{q}", body: "message=%E9", mediaType: form, status: 400,
			answer: `{"name":"VALIDATION_ERROR","message":"Invalid request body. message: This is not UTF-8; ` +
				`encode it so."}`,
		},
		empty,
	},
	"paths ignore a trailing slash and the case of their fixed part": {
		ok("POST /Queues/{q}/", `{"vt":900}`, one), ok("POST /MESSAGES/{q}/", message("a"), sent), receive("a", 1),
		ok("DELETE /Messages/{q}/{id}/", "", one),
	},
	"other routes are 404, and take no message": {
		patient, send(message("a")), noRoute("GET /"), noRoute("GET /message/{q}"), noRoute("PATCH /queues/{q}"),
		noRoute("DELETE /messages/{q}/"),
		{request: "HEAD /messages/{q}", status: 404}, receive("a", 1),
	},
}

var sentID = regexp.MustCompile(`^\{"id":"([0-9a-z]{10}[0-9A-Za-z]{22})"\}$`)

func TestConformance(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		_, rest := start(t, store, "MAX_MESSAGE_BYTES=200000")
		cases := 0
		for name, steps := range conformance {
			cases++
			t.Run(name, func(t *testing.T) { play(t, rest, "Case_"+strconv.Itoa(cases), steps) })
		}
	})
}

func play(t *testing.T, rest *rig.Client, queue string, steps []step) {
	id := ""
	fill := func(text string) string { return strings.NewReplacer("{q}", queue, "{id}", id).Replace(text) }
	for i, s := range steps {
		client := rest.In(t)
		if s.mediaType != "" {
			client.Header.Set("Content-Type", s.mediaType)
		}
		method, path, _ := strings.Cut(fill(s.request), " ")
		reply := client.Do(method, path, s.body)
		if match := sentID.FindSubmatch(reply.Body); match != nil {
			id = string(match[1])
		}
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(fill(s.answer)), `\{n\}`, `\d+`) + "$")
		if reply.Status != s.status || !want.Match(reply.Body) {
			t.Fatalf("step %d, %s %.80s:\n got %s\nwant %d %s", i+1, s.request, s.body, reply, s.status, fill(s.answer))
		}
		if got := reply.Header.Get("Content-Type"); got != "application/json; charset=utf-8" {
			t.Fatalf("step %d has the content type %q", i+1, got)
		}
	}
}
