// Package redistest gives tests a real Redis. It never skips a test for want of one.
//
// Most tests share one server and keep apart by key prefix:
//
//	func TestMain(m *testing.M) { redistest.Main(m) }
//
//	url, prefix := redistest.URL(t), redistest.Prefix(t)
//
// A test that crashes or reconfigures Redis takes its own from [Start].
package redistest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
)

const urlVariable = "TEST_REDIS_URL"

var (
	sharedURL  = sync.OnceValues(findShared)
	stopShared = func() error { return nil }
)

// Main runs the tests, stops the shared server and returns the exit code.
func Main(m *testing.M) int {
	code := m.Run()
	if err := errors.Join(stopShared(), stopCluster()); err != nil {
		fmt.Fprintln(os.Stderr, "stop the shared Redis:", err)
	}
	return code
}

// URL names the server that this process's tests share: TEST_REDIS_URL, else a
// redis-server from the PATH, else a container.
func URL(t testing.TB) string {
	t.Helper()
	url, err := sharedURL()
	must(t, err)
	return url
}

// Prefix returns a key prefix that no other test has. A server from
// TEST_REDIS_URL outlives the tests, so there its keys are deleted afterwards.
func Prefix(t testing.TB) string {
	prefix := "test-" + strings.ToLower(rand.Text()[:12])
	url := os.Getenv(urlVariable)
	if url != "" {
		t.Cleanup(func() {
			if err := deleteKeys(context.Background(), url, prefix); err != nil {
				t.Errorf("delete the keys of %s: %v", prefix, err)
			}
		})
	}
	return prefix
}

func findShared() (string, error) {
	url := os.Getenv(urlVariable)
	if url != "" {
		return url, nil
	}
	if _, err := exec.LookPath(program); err == nil {
		return startLocal()
	}
	url, err := startContainer(context.Background())
	if err != nil {
		return "", fmt.Errorf("these tests need Redis: set %s, install %s (`make test` does) or start Docker: %w",
			urlVariable, program, err)
	}
	return url, nil
}

func startLocal() (string, error) {
	dir, err := os.MkdirTemp("", "sluice-redis-")
	if err != nil {
		return "", err
	}
	s, err := launch(dir, nil)
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	stopShared = func() error {
		s.Kill()
		return os.RemoveAll(dir)
	}
	return s.URL, nil
}

func deleteKeys(ctx context.Context, url, prefix string) (err error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return err
	}
	client := redis.NewClient(options)
	defer func() { err = errors.Join(err, client.Close()) }()

	// The leading star allows for a hash tag's brace.
	keys := client.Scan(ctx, 0, "*"+prefix+"*", 1000).Iterator()
	for key := range keys.Vals(ctx) {
		if err := client.Unlink(ctx, key).Err(); err != nil {
			return err
		}
	}
	return keys.Err()
}
