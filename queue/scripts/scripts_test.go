package scripts_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/queue/internal/record"
	"sluice/queue/scripts"
)

var all = []*scripts.Script{scripts.Queue, scripts.Read, scripts.Repair, scripts.Catalog}

func TestTheRecordsInLuaAreThoseInGo(t *testing.T) {
	if text, err := os.ReadFile("lib/records.lua"); err != nil || string(text) != record.Lua() {
		t.Fatalf("lib/records.lua is out of date (%v); run `go generate ./...`", err)
	}
}

func TestEveryLineThatRunsIsTheLineThatItsErrorsName(t *testing.T) {
	for _, script := range all {
		for i, line := range strings.Split(strings.TrimSuffix(script.Source(), "\n"), "\n") {
			place := strings.TrimPrefix(script.Locate(fmt.Sprint(scripts.ChunkName, ":", i+1)), "scripts/")
			name, number, _ := strings.Cut(place, ":")
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			at, _ := strconv.Atoi(number)
			written := strings.Split(string(text), "\n")[at-1]
			if !slices.Contains([]string{
				written, "do " + written, written + " end", "defer(function() " + written, written + " end)",
			}, line) {
				t.Fatalf("%s is %q, and runs as %q", place, written, line)
			}
		}
	}
}

// luacheck cannot tell which functions a module has, as other files define them.
func TestEveryFunctionThatAScriptCallsIsDefinedInIt(t *testing.T) {
	calls := regexp.MustCompile(`[ (]([a-z]+\.[a-zA-Z]+)\(`)
	given := regexp.MustCompile(`^(redis|cmsgpack|math|string|table|layout|self)\.`)
	for _, script := range all {
		source := script.Source()
		for _, call := range calls.FindAllStringSubmatch(source, -1) {
			if !given.MatchString(call[1]) && !strings.Contains(source, "function "+call[1]+"(") {
				t.Errorf("the %s script calls %s, which it does not define", script.Name, call[1])
			}
		}
	}
}
