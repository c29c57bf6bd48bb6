package importer

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/redis/go-redis/v9"

	"sluice/queue"
)

// rememberMs is how long Sluice knows an id after storing its message. An import that
// died before removing it at the source repeats nothing if it is run again within that time.
const rememberMs = 15 * 60 * 1000

//go:embed rsmq.lua
var rsmqLua string

var rsmqScript = redis.NewScript(rsmqLua)

// RSMQ is the queues of one RSMQ namespace.
type RSMQ struct {
	Redis     redis.UniversalClient
	Namespace string
}

func (s RSMQ) names(ctx context.Context) ([]string, error) {
	return members(ctx, s.Redis, s.Namespace+":QUEUES")
}

func (s RSMQ) keys(name string) (index, hash, claims string) {
	index = s.Namespace + ":" + name
	return index, index + ":Q", index + ":sluice-claims"
}

func (s RSMQ) describe(ctx context.Context, name string) (description, error) {
	index, hash, _ := s.keys(name)
	// RSMQ's defaults stand in for what a half-deleted queue lacks.
	attributes := struct {
		VT        int64 `redis:"vt"`
		Delay     int64 `redis:"delay"`
		Maxsize   int   `redis:"maxsize"`
		TotalSent int   `redis:"totalsent"`
	}{VT: 30, Maxsize: 65536}
	err := s.Redis.HMGet(ctx, hash, "vt", "delay", "maxsize", "totalsent").Scan(&attributes)
	if isWrongType(err) {
		return description{problem: clash(hash)}, nil
	} else if err != nil {
		return description{}, err
	}

	const leastVisibilityMs = 100 // that the API takes
	d := description{settings: Settings{
		"visibilityTimeoutMs": max(attributes.VT*1000, leastVisibilityMs),
		"delayMs":             attributes.Delay * 1000,
		"maxsize":             max(attributes.Maxsize, 0),
		"retry":               Settings{"maxAttempts": 0},
	}}
	depth, err := s.Redis.ZCard(ctx, index).Result()
	d.depth = int(depth)
	if isWrongType(err) {
		d.depth, d.problem, err = attributes.TotalSent, clash(index), nil
	}
	return d, err
}

func (s RSMQ) run(ctx context.Context, name, verb string, how reading, ids []string, args ...any) ([]string, error) {
	args = append([]any{verb, how.claim, how.dueOnly}, args...)
	for _, id := range ids {
		args = append(args, id)
	}
	index, hash, claims := s.keys(name)
	return rsmqScript.Run(ctx, s.Redis, []string{index, hash, claims}, args...).StringSlice()
}

func (s RSMQ) list(ctx context.Context, name string, offset int, how reading) ([]string, error) {
	return s.run(ctx, name, "list", how, nil, offset, batchSize)
}

func (s RSMQ) read(ctx context.Context, name string, ids []string, how reading) ([]message, error) {
	reply, err := s.run(ctx, name, "read", how, ids, how.leased, batchBytes)
	var messages []message
	for row := range slices.Chunk(reply, 5) {
		messages = append(messages, rsmqMessage(ids[len(messages)], row))
	}
	return messages, err
}

func rsmqMessage(id string, row []string) message {
	state, body, dueAt, rc, fr := status(row[0]), row[1], number(row[2]), number(row[3]), number(row[4])
	if state == broken {
		return brokenMessage(id, "its body is missing")
	}
	data, err := jsontext.AppendQuote(nil, body)
	if err != nil {
		return brokenMessage(id, "its body is not UTF-8")
	}
	return message{status: state, unique: true, draft: queue.Draft{
		ID: id, Payload: queue.Payload{Bytes: string(data)}, RunAt: dueAt, DedupeMs: rememberMs,
		Origin: &queue.Origin{CreatedAt: sentAt(id), FirstLeasedAt: fr, Deliveries: int(rc)},
	}}
}

// sentAt is 0 for an id that does not start with its time, as some ports of RSMQ write them.
func sentAt(id string) int64 {
	micros, err := strconv.ParseInt(id[:min(len(id), 10)], 36, 64)
	if err != nil || micros < 0 || time.UnixMicro(micros).After(time.Now().Add(time.Hour)) {
		return 0
	}
	return micros / 1000
}

// number is 0 for a field that is absent.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (s RSMQ) finish(ctx context.Context, name string, stored []message) error {
	ids := make([]string, len(stored))
	for i := range stored {
		ids[i] = stored[i].draft.ID
	}
	_, err := s.run(ctx, name, "remove", reading{claim: true}, ids)
	return err
}

var globEscapes = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// listen calls sent with a queue's name whenever a sender with RSMQ's realtime option
// announces a message, until ctx ends.
func (s RSMQ) listen(ctx context.Context, sent func(name string)) {
	prefix := s.Namespace + ":rt:"
	subscription := s.Redis.PSubscribe(ctx, globEscapes.Replace(prefix)+"*")
	context.AfterFunc(ctx, func() { _ = subscription.Close() }) // which ends the loop
	for announcement := range subscription.Channel() {
		sent(strings.TrimPrefix(announcement.Channel, prefix))
	}
}
