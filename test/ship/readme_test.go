package ship_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/test/rig"
)

// Only the ports and the data directory differ from what a reader types.
func TestTheREADMEsCommandsMakeTheDeliveryThatItShows(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)\n```").
		FindAllStringSubmatch(rig.ReadFile(t, filepath.Join(rig.Root(t), "README.md")), 3)
	start, publish, shown := blocks[0][1], blocks[1][1], blocks[2][1]
	if start != "go run ./cmd/gateway" {
		t.Fatalf("the README starts Sluice with %q, which is not what the rig builds", start)
	}
	gateway, receiver := rig.Start(t, rig.Embedded, "API_TOKEN="), rig.NewReceiver(t, rig.Accept)
	ports := strings.NewReplacer(
		"localhost:3000", strings.Replace(gateway.URL, "http://127.0.0.1", "localhost", 1),
		"http://localhost:5678", receiver.URL)

	run(t, rig.Root(t), "env", "DATA_DIR="+gateway.DataDir, "API_TOKEN=", "REDIS_URL=", "no_proxy=localhost", "sh",
		"-ec", ports.Replace(publish))
	want, _, _ := strings.Cut(ports.Replace(shown), "…")
	if got := string(receiver.Next().Body); !strings.HasPrefix(got, want) {
		t.Errorf("the webhook got\n%s\nand the README shows\n%s", got, want)
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(rig.Root(t), "docs", "*.md"))
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, page := range append(pages, filepath.Join(rig.Root(t), "README.md")) {
		for _, match := range link.FindAllStringSubmatch(rig.ReadFile(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil && match[2] == ""
			if err == nil && !found {
				for _, title := range heading.FindAllStringSubmatch(rig.ReadFile(t, target), -1) {
					found = found ||
						match[2] == "#"+
							strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
				}
			}
			if !found {
				t.Errorf("%s links to %s%s, which is not there", filepath.Base(page), match[1], match[2])
			}
		}
	}
}
