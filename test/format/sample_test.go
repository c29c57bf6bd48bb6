package format_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"

	"sluice/test/redistest"
	"sluice/test/rig"
)

func unzip(t testing.TB, sample, name string) []byte {
	file, err := os.Open(filepath.Join("testdata", sample, name))
	must(t, err)
	defer file.Close() //nolint:errcheck // it was only read
	reader, err := gzip.NewReader(file)
	must(t, err)
	data, err := io.ReadAll(reader)
	must(t, err)
	return data
}

// writeZipped refuses to replace a file, since a sample is never regenerated.
func writeZipped(t testing.TB, sample, name string, data []byte) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write(data)
	must(t, err)
	must(t, writer.Close())

	must(t, os.MkdirAll(filepath.Join("testdata", sample), 0o750))
	file, err := os.OpenFile(filepath.Join("testdata", sample, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	must(t, err)
	_, err = zipped.WriteTo(file)
	must(t, err)
	must(t, file.Close())
}

func storesOf(sample string) map[string]rig.Store {
	return map[string]rig.Store{
		"embedded": func(t testing.TB) []string {
			return []string{"DATA_DIR=" + dirWith(t, unzip(t, sample, "sluice.db.gz"))}
		},
		"redis": func(t testing.TB) []string {
			return []string{"REDIS_URL=" + loadRedis(t, unzip(t, sample, "redis.json.gz")).URL}
		},
	}
}

func dirWith(t testing.TB, file []byte) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "sluice.db"), file, 0o600))
	return dir
}

// A Redis sample is a list of commands with their words in base64, which any version can load.
func loadRedis(t testing.TB, sample []byte) *redistest.Server {
	var commands [][][]byte
	must(t, json.Unmarshal(sample, &commands))
	server := redistest.Start(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close() //nolint:errcheck // every command has been answered
	for _, command := range commands {
		words := make([]any, len(command))
		for i, word := range command {
			words[i] = word
		}
		must(t, client.Do(t.Context(), words...).Err())
	}
	return server
}

func dumpRedis(t testing.TB, server *redistest.Server) []byte {
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close() //nolint:errcheck // it is only read
	ctx := t.Context()
	var commands [][][]byte
	add := func(verb, key, first, second string) {
		commands = append(commands, [][]byte{[]byte(verb), []byte(key), []byte(first), []byte(second)})
	}
	for _, key := range client.Keys(ctx, "*").Val() {
		kind := client.Type(ctx, key).Val()
		switch kind {
		case "hash":
			for field, value := range client.HGetAll(ctx, key).Val() {
				add("HSET", key, field, value)
			}
		case "zset":
			for _, member := range client.ZRange(ctx, key, 0, -1).Val() {
				add("ZADD", key, "0", member)
			}
		default:
			t.Fatalf("%s is a %s", key, kind)
		}
	}
	sample, err := json.Marshal(commands)
	must(t, err)
	return sample
}

func fileIn(t testing.TB, dir string) []byte {
	return []byte(rig.ReadFile(t, filepath.Join(dir, "sluice.db")))
}
