package themq_test

import (
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

// ackSecondRunByMistake ends the first run of "a" during the second, and waits until that ack is applied.
func (q *fixture) ackSecondRunByMistake(message string) *socket {
	q.t.Helper()
	s := q.asTrigger()
	q.Post(q.path+"/messages", message)
	s.wantMessage("a")
	q.Post(q.messagePath("a")+"/requeue", `{}`)
	s.want(secondDelivery)
	s.say(action("ack", "a"))
	s.want(acked)
	q.awaitQueue(`{"acked":1,"unacked":0}`)
	return s
}

func TestAnAckIsUndoneWithoutAHistory(t *testing.T) {
	const (
		noHistory = `{"history":{"count":0}}`
		message   = `{"id":"a","key":"k","data":{"n":7}}`
		again     = `{"type":"message","id":"a","key":"k","data":{"n":7}}`
	)
	eachCase(t, map[string]func(*testing.T, *fixture){
		"when the second run fails": func(_ *testing.T, q *fixture) {
			q.Patch(q.path, noHistory)
			s := q.ackSecondRunByMistake(message)
			s.say(action("requeue", "a"))
			s.want(requeued, again)
			s.say(action("ack", "a"))
			s.want(acked)
			q.wantQueue(`{"acked":2,"ready":0,"unacked":0}`)
		},
		"when the queue remembers acked ids": func(_ *testing.T, q *fixture) {
			q.Patch(q.path, `{"history":{"count":0},"dedupeMs":600000}`)
			s := q.ackSecondRunByMistake(message)
			s.say(action("requeue", "a"))
			s.want(requeued, again)
		},
		"when the queue has filled up, ahead of the key's later messages": func(_ *testing.T, q *fixture) {
			q.Patch(q.path, `{"history":{"count":0},"maxDepth":1}`)
			s := q.ackSecondRunByMistake(message)
			s.say(`{"action":"drain"}`)
			s.want(`{"type":"draining"}`)
			q.Post(q.path+"/messages", `{"id":"b","key":"k","data":1}`)
			s.say(action("fail", "a"))
			s.want(`{"type":"failed","state":"ready"}`)
			wantJSON(q.t, q.Post(q.path+"/consume", `{"count":2}`).Body, `{"messages":[{"id":"a"}]}`)
		},
		"when the second run requeues with new data and a delay": func(_ *testing.T, q *fixture) {
			q.Patch(q.path, noHistory)
			s := q.ackSecondRunByMistake(message)
			s.say(`{"action":"requeue","id":"a","data":8,"delayMs":600000}`)
			s.want(`{"type":"requeued","state":"delayed"}`)
			wantJSON(q.t, q.Get(q.messagePath("a")).Body, `{"key":"k","data":8}`)
		},
	}, rig.ShortLease)
}

func TestAnAckIsUndoneOnceTheStoreIsBack(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	q := newQueue(t, rig.Start(t, rig.RedisAt(redis.URL), rig.ShortLease))
	s := q.ackSecondRunByMistake(`{"id":"a","data":1}`)
	redis.Kill()
	s.say(action("requeue", "a"))
	s.want(`{"type":"error","code":"SERVICE_UNAVAILABLE","id":"a"}`)
	redis.Restart()
	s.wantMessage("a")
}

func TestAMessageThatWasRequeuedWithADelayIsNotInDoubtWhenItReturns(t *testing.T) {
	wantAckApplied := func(q *fixture, s *socket) {
		s.want(secondDelivery)
		s.say(action("ack", "a"))
		s.want(acked)
		q.wantQueue(`{"acked":1,"unacked":0}`)
	}
	eachCase(t, map[string]func(*testing.T, *fixture){
		"on the socket": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			s.say(`{"action":"requeue","id":"a","delayMs":1000}`)
			s.want(requeued)
			wantAckApplied(q, s)
		},
		"over REST, by a run that then ended": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			q.Post(q.messagePath("a")+"/requeue", `{"delayMs":600000}`)
			s.say(action("ack", "a"))
			s.want(`{"type":"error","code":"CONFLICT"}`)
			q.Put(q.messagePath("a")+"/ttl", `{"ttl":0}`)
			wantAckApplied(q, s)
		},
	})
}
