package redistest_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"sluice/test/redistest"
)

func TestMain(m *testing.M) { redistest.Main(m) }

func connect(t *testing.T, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestTheSharedServerKeepsAnAppendOnlyFile(t *testing.T) {
	config, err := connect(t, redistest.URL(t)).ConfigGet(t.Context(), "appendonly").Result()
	if err != nil || config["appendonly"] != "yes" {
		t.Fatalf("got %v, %v; Sluice refuses a Redis without appendonly", config, err)
	}
}

func TestAPrivateServerComesBackFromACrashWithItsData(t *testing.T) {
	server := redistest.Start(t, "--appendfsync", "always")
	client := connect(t, server.URL)
	if err := client.Set(t.Context(), "greeting", "hello", 0).Err(); err != nil {
		t.Fatal(err)
	}
	server.Restart()
	if got, err := client.Get(t.Context(), "greeting").Result(); got != "hello" {
		t.Fatalf("after the restart got %q, %v", got, err)
	}
}

func TestKeysOnAGivenServerAreDeletedAfterTheirTest(t *testing.T) {
	server := redistest.Start(t)
	t.Setenv("TEST_REDIS_URL", server.URL)
	client := connect(t, server.URL)
	t.Run("a test writes one key of its own", func(t *testing.T) {
		if err := client.MSet(t.Context(), "{"+redistest.Prefix(t)+":orders}", 1, "other", 2).Err(); err != nil {
			t.Fatal(err)
		}
	})
	keys := client.Keys(t.Context(), "*").Val()
	if len(keys) != 1 || keys[0] != "other" {
		t.Fatalf("keys left: %q, want only the other one", keys)
	}
}
