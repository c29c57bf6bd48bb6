// Package settings reads the flags and environment variables that several commands share.
package settings

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"sluice/queue/redis"
)

// TrimEnvironment takes the white space from around every variable, such as the carriage
// return that a .env file from Windows leaves. As in Compose files, a blank one means the default.
func TrimEnvironment(ctx context.Context) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		trimmed := strings.TrimSpace(value)
		// Neither call can fail for a name that is in the environment.
		switch {
		case trimmed == "":
			_ = os.Unsetenv(name)
		case trimmed != value && !namesStoredData(ctx, name, value):
			_ = os.Setenv(name, trimmed)
		}
	}
}

// namesStoredData reports whether a store may exist under the untrimmed value.
// Trimming it would then start an empty store, and leave the messages behind.
func namesStoredData(ctx context.Context, name, value string) bool {
	switch name {
	case "DATA_DIR":
		_, err := os.Stat(value)
		return err == nil
	case "REDIS_KEY_PREFIX":
		server, err := redis.Connect(redis.Config{URL: strings.TrimSpace(os.Getenv("REDIS_URL"))})
		if err != nil {
			return false
		}
		defer server.Close() //nolint:errcheck // it is only read
		found, err := server.Exists(ctx, value+":about").Result()
		return err != nil || found > 0
	}
	return false
}

// SwitchWords lets a switch be set as TheMQ's are.
var SwitchWords = kong.KindMapper(reflect.Bool, switchMapper{})

type switchMapper struct{}

func (switchMapper) IsBool() bool { return true }

func (switchMapper) Decode(ctx *kong.DecodeContext, target reflect.Value) error {
	word := "true"
	if ctx.Scan.Peek().Type == kong.FlagValueToken {
		word = strings.ToLower(strings.TrimSpace(fmt.Sprint(ctx.Scan.Pop().Value)))
	}
	switch word {
	case "1", "true", "yes", "y", "on":
		target.SetBool(true)
	case "0", "false", "no", "n", "off":
		target.SetBool(false)
	default:
		return fmt.Errorf("expected true or false, not %q", word)
	}
	return nil
}
