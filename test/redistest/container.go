package redistest

import (
	"context"
	"fmt"

	"github.com/testcontainers/testcontainers-go"
	rediscontainer "github.com/testcontainers/testcontainers-go/modules/redis"
)

const image = "redis:7-alpine"

func startContainer(ctx context.Context) (url string, err error) {
	// testcontainers panics when it finds no Docker.
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("start %s: %v", image, cause)
		}
	}()
	// The image's entry point passes arguments that begin with a dash to redis-server.
	container, err := rediscontainer.Run(ctx, image, testcontainers.WithCmdArgs("--appendonly", "yes"))
	stopShared = func() error { return testcontainers.TerminateContainer(container) }
	if err != nil {
		return "", fmt.Errorf("start %s: %w", image, err)
	}
	return container.ConnectionString(ctx)
}
