package importer

import (
	"context"
	_ "embed"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/redis/go-redis/v9"

	"sluice/queue"
)

//go:embed themq.lua
var themqLua string

var themqScript = redis.NewScript(themqLua)

// TheMQ is the queues under one of TheMQ's key prefixes.
type TheMQ struct {
	Redis  redis.UniversalClient
	Prefix string
}

func (s TheMQ) names(ctx context.Context) ([]string, error) {
	return members(ctx, s.Redis, s.Prefix+":queues")
}

func (s TheMQ) key(name, part string) string { return s.Prefix + ":q:" + name + ":" + part }

// An index holds the ids in one state.
type index struct {
	key     string
	size    func(ctx context.Context, key string) *redis.IntCmd
	stretch func(ctx context.Context, key string, first, last int64) *redis.StringSliceCmd
}

// indexes are in the order of delivery: what is leased was at the head before the rest.
func (s TheMQ) indexes(name string) []index {
	return []index{
		{s.key(name, "unacked"), s.Redis.ZCard, s.Redis.ZRange},
		{s.key(name, "ready"), s.Redis.LLen, s.Redis.LRange},
		{s.key(name, "delayed"), s.Redis.ZCard, s.Redis.ZRange},
	}
}

// describe gives no settings, as TheMQ's queues have none.
func (s TheMQ) describe(ctx context.Context, name string) (d description, err error) {
	for _, index := range s.indexes(name) {
		size, err := index.size(ctx, index.key).Result()
		if isWrongType(err) {
			d.problem = clash(index.key)
		} else if err != nil {
			return d, err
		}
		d.depth += int(size)
	}
	return d, nil
}

func (s TheMQ) list(ctx context.Context, name string, offset int, _ reading) ([]string, error) {
	first := int64(offset)
	for _, index := range s.indexes(name) {
		size, err := index.size(ctx, index.key).Result()
		if err != nil {
			return nil, err
		}
		if first < size {
			return index.stretch(ctx, index.key, first, first+batchSize-1).Result()
		}
		first -= size
	}
	return nil, nil
}

func (s TheMQ) run(ctx context.Context, name, verb string, ids []string, args ...any) ([]string, error) {
	var keys []string
	for _, index := range s.indexes(name) {
		keys = append(keys, index.key)
	}
	for _, id := range ids {
		keys = append(keys, s.key(name, "msg:"+id))
	}
	return themqScript.Run(ctx, s.Redis, keys, append([]any{verb, name}, args...)...).StringSlice()
}

func (s TheMQ) read(ctx context.Context, name string, ids []string, how reading) ([]message, error) {
	reply, err := s.run(ctx, name, "read", ids, how.leased, batchBytes)
	var messages []message
	for row := range slices.Chunk(reply, 6) {
		messages = append(messages, themqMessage(ids[len(messages)], row))
	}
	return messages, err
}

// themqMessage asks for no memory of the id, which a publisher may use again after an ack.
func themqMessage(id string, row []string) message {
	state, data := status(row[0]), row[1]
	if state != gone && (!utf8.ValidString(data) || !jsontext.Value(data).IsValid(queue.Lenient)) {
		return brokenMessage(id, "its data is not JSON in UTF-8")
	}
	return message{status: state, version: row[5], draft: queue.Draft{
		ID: id, Payload: queue.Payload{Bytes: data}, RunAt: number(row[2]),
		Origin: &queue.Origin{CreatedAt: number(row[3]), Deliveries: int(number(row[4]))},
	}}
}

func (s TheMQ) finish(ctx context.Context, name string, stored []message) error {
	ids, versions := make([]string, len(stored)), make([]any, len(stored))
	for i := range stored {
		ids[i], versions[i] = stored[i].draft.ID, stored[i].version
	}
	_, err := s.run(ctx, name, "remove", ids, versions...)
	return err
}
