package rsmq_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"sluice/test/redistest"
	"sluice/test/rig"
	"sluice/test/rig/child"
)

// A source is a Redis of one test's own, that holds another system's queues.
type source struct {
	*redis.Client
	server *redistest.Server
	t      *testing.T
}

func newSource(t *testing.T) *source {
	server := redistest.Start(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { _ = client.Close() })
	return &source{client, server, t}
}

func (s *source) do(args ...any) any {
	s.t.Helper()
	reply, err := s.Do(s.t.Context(), args...).Result()
	if err != nil {
		s.t.Fatalf("%.200v: %v", args, err)
	}
	return reply
}

func (s *source) keys() []string {
	keys := s.Keys(s.t.Context(), "*").Val()
	slices.Sort(keys)
	return keys
}

// writes counts every change that this Redis has seen.
func (s *source) writes() string {
	return s.InfoMap(s.t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
}

// importInto runs an import to its end, and checks its exit code and that it prints each text.
// Runs of spaces count as one.
func (s *source) importInto(gateway *rig.Gateway, args string, succeeds bool, texts ...string) {
	s.t.Helper()
	result := gateway.Run(append(strings.Fields("import "+args), "--from", s.server.URL)...)
	output := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	if (result.Code == 0) != succeeds || strings.ContainsAny(result.Stderr, "\r\x1b") ||
		slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
		s.t.Fatalf("import %s: want success %t, no progress bar, and %q; got code %d and\n%s%s",
			args, succeeds, texts, result.Code, result.Stdout, result.Stderr)
	}
}

// startImport runs an import in the background, against the gateway at that URL.
func (s *source) startImport(gatewayURL, args string) *child.Process {
	s.t.Helper()
	cmd := exec.Command(rig.Binary(s.t), strings.Fields("import "+args)...)
	cmd.Env = []string{"IMPORT_FROM=" + s.server.URL, "SLUICE_URL=" + gatewayURL, "API_TOKEN=" + rig.Token}
	process, err := child.Start(cmd)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		process.Kill()
		if s.t.Failed() || strings.Contains(process.Output(), "DATA RACE") {
			s.t.Errorf("import %s wrote:\n%s", args, child.Tail(process.Output()))
		}
	})
	return process
}

func awaitLine(t *testing.T, process *child.Process, text string) {
	t.Helper()
	if _, err := process.Line(text); err != nil {
		t.Fatal(err)
	}
}

// A stall stands before a gateway, and withholds the answer to one batch. That stops an
// import at its worst moment: the messages are stored, and are still at the source.
type stall struct {
	URL             string
	reached, resume chan struct{}
}

func newStall(t *testing.T, gateway *rig.Gateway, batch int32) *stall {
	s := &stall{reached: make(chan struct{}), resume: make(chan struct{})}
	target, _ := url.Parse(gateway.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var batches atomic.Int32
	proxy.ModifyResponse = func(response *http.Response) error {
		if !strings.HasSuffix(response.Request.URL.Path, "/restore") {
			return nil
		}
		if batches.Add(1) == batch {
			close(s.reached)
			select {
			case <-s.resume:
			case <-t.Context().Done():
			}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *stall) isReached() bool {
	select {
	case <-s.reached:
		return true
	default:
		return false
	}
}

func (s *stall) await(t *testing.T) {
	t.Helper()
	rig.Await(t, "a batch to be stored", func() (struct{}, bool) { return struct{}{}, s.isReached() })
}

// A library is the real rsmq package, in a Node process.
type library struct {
	t       *testing.T
	calls   *json.Encoder
	answers *json.Decoder
}

func (s *source) library(ns string) *library {
	s.t.Helper()
	if _, err := os.Stat("../node_modules/rsmq"); err != nil {
		s.t.Fatalf("run `make setup` first: %v", err)
	}
	node := exec.CommandContext(s.t.Context(), "node", "library.ts", s.server.URL, ns)
	node.Stderr = os.Stderr
	calls, _ := node.StdinPipe() // these fail only after Start
	answers, _ := node.StdoutPipe()
	if err := node.Start(); err != nil {
		s.t.Fatalf("start Node 24, which `make test` puts on the PATH: %v", err)
	}
	s.t.Cleanup(func() { _ = node.Wait() }) // the test's context has killed it
	return &library{s.t, json.NewEncoder(calls), json.NewDecoder(answers)}
}

func call[T any](l *library, method string, options rig.JSON) T {
	l.t.Helper()
	return callEach[T](l, method, []rig.JSON{options})[0]
}

func callEach[T any](l *library, method string, each []rig.JSON) []T {
	l.t.Helper()
	var answer struct {
		Results []T
		Error   string
	}
	err := l.calls.Encode(rig.JSON{"method": method, "each": each})
	if err == nil {
		err = l.answers.Decode(&answer)
	}
	if err != nil || answer.Error != "" {
		l.t.Fatalf("rsmq.%s: %v %s", method, err, answer.Error)
	}
	return answer.Results
}

func (l *library) create(qname string) {
	l.t.Helper()
	call[int](l, "createQueue", rig.JSON{"qname": qname, "vt": 900, "maxsize": -1})
}

func (l *library) send(qname, message string, delay int) (id string) {
	l.t.Helper()
	return call[string](l, "sendMessage", rig.JSON{"qname": qname, "message": message, "delay": delay})
}

// sendMany sends "0", "1" and so on.
func (l *library) sendMany(qname string, n int) {
	l.t.Helper()
	each := make([]rig.JSON, n)
	for i := range each {
		each[i] = rig.JSON{"qname": qname, "message": fmt.Sprint(i), "delay": 0}
	}
	callEach[string](l, "sendMessage", each)
}

// receive gives an object with an id, or an empty one.
func (l *library) receive(qname string, vt int) rig.JSON {
	l.t.Helper()
	return call[rig.JSON](l, "receiveMessage", rig.JSON{"qname": qname, "vt": vt})
}

func (l *library) depth(qname string) int {
	l.t.Helper()
	return call[struct{ Msgs int }](l, "getQueueAttributes", rig.JSON{"qname": qname}).Msgs
}

// leaseAll leases every ready message, and gives the ids in the order of delivery.
func leaseAll(gateway *rig.Gateway, queue string) (ids []string) {
	for {
		reply := gateway.Post("/queues/"+url.PathEscape(queue)+"/consume", rig.JSON{
			"count": 100, "visibilityTimeoutMs": 900_000,
		})
		messages := rig.As[struct{ Messages []rig.Message }](reply).Messages
		if len(messages) == 0 {
			return ids
		}
		for _, m := range messages {
			ids = append(ids, m.ID)
		}
	}
}

type stored struct {
	State                  string
	Data                   json.RawMessage
	AvailableAt, CreatedAt int64
	DeliveryCount          int
}

func lookUp(gateway *rig.Gateway, queue, id string) stored {
	return rig.As[stored](gateway.Get("/queues/" + url.PathEscape(queue) + "/messages/" + url.PathEscape(id)))
}
