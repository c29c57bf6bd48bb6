package settings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"sluice/queue/redis"
	"sluice/web/auth"
)

const tokenFile = "api-token"

// ErrNoToken means that no token was given, and that the store has none.
var ErrNoToken = errors.New("there is no token")

// TokenFlags say where the API token is.
type TokenFlags struct {
	APIToken string `env:"API_TOKEN" placeholder:"TOKEN" help:"The operator's token. By default one is generated."`
	StoreFlags
}

// Token gives the API token. With create, it generates one if there is none.
func (f *TokenFlags) Token(ctx context.Context, create bool) (string, error) {
	if token := strings.TrimSpace(f.APIToken); token != "" {
		return token, nil
	}
	redisKey := f.RedisKeyPrefix + ":auth:api-token"
	if f.RedisURL != "" && !create {
		return f.tokenInRedis(ctx, redisKey)
	}
	if f.RedisURL != "" {
		store, err := f.openRedis(ctx)
		if err != nil {
			return "", err
		}
		defer store.Close() //nolint:errcheck // the token is stored, or an error says why not
		return store.Establish(ctx, redisKey, auth.NewToken())
	}

	path := filepath.Join(f.DataDir, tokenFile)
	stored, err := os.ReadFile(path)
	if token := strings.TrimSpace(strings.TrimPrefix(string(stored), "\uFEFF")); token != "" {
		return token, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the API token: %w", err)
	}
	if !create {
		return "", noTokenIn(path)
	}
	token := auth.NewToken()
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}

func (f *TokenFlags) tokenInRedis(ctx context.Context, key string) (string, error) {
	server, err := redis.Connect(redis.Config{URL: f.RedisURL})
	if err != nil {
		return "", err
	}
	defer server.Close() //nolint:errcheck // it is only read
	token, err := server.Get(ctx, key).Result()
	if errors.Is(err, goredis.Nil) {
		return "", noTokenIn("Redis at " + key)
	} else if err != nil {
		return "", fmt.Errorf("read the API token from Redis: %w", err)
	}
	return token, nil
}

func noTokenIn(place string) error {
	return fmt.Errorf("%w in %s; start the gateway first, "+
		"or set DATA_DIR, REDIS_URL, REDIS_KEY_PREFIX or API_TOKEN as it has them", ErrNoToken, place)
}
