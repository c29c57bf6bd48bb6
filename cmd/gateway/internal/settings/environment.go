// Package settings reads the flags and environment variables that several commands share.
package settings

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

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
