package ui_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

// inspect checks the page as it stands, wide and narrow. If SCREENSHOTS names a folder,
// it leaves pictures there, light and dark.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{375, 1280} {
		b.do(chromedp.EmulateViewport(width, 720))
		b.await("the new width", `(width) => innerWidth === width`, width)
		faults, err := eval[[]string](b, `() => [
			document.documentElement.scrollWidth > document.documentElement.clientWidth && 'it scrolls sideways',
			document.querySelectorAll('h1').length !== 1 && 'it has not one h1',
			/ZgotmplZ|<no value>|%!/.test(document.body.innerHTML) && 'a template went wrong',
			...[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
				.map((e) => !e.labels.length && !e.ariaLabel && e.name + ' has no label'),
		].filter(Boolean)`)
		if err != nil || len(faults) > 0 {
			b.t.Errorf("%s at %d px: %v %v", name, width, faults, err)
		}
		if folder := os.Getenv("SCREENSHOTS"); folder != "" {
			b.photograph(filepath.Join(folder, fmt.Sprint(name, "-", width)))
		}
	}
}

func (b *tab) photograph(path string) {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		// A busy browser now and then never answers for a frame.
		picture := rig.Await(b.t, "a screenshot", func() ([]byte, bool) {
			ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
			defer cancel()
			_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			picture, captureErr := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			return picture, err == nil && captureErr == nil
		})
		if err := os.WriteFile(path+"-"+scheme+".png", picture, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}

func (b *tab) tour(prefix string, pages ...string) {
	b.t.Helper()
	for _, page := range pages {
		b.visit(page)
		name, _, _ := strings.Cut(page, "?")
		b.inspect(prefix + name)
	}
}

// start runs a command until the test ends.
func start(t *testing.T, command *exec.Cmd) *child.Process {
	t.Helper()
	process, err := child.Start(command)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	return process
}

// printed waits for a line of output, and gives the groups of a pattern in it.
func printed(t *testing.T, process *child.Process, text, pattern string) []string {
	t.Helper()
	line, err := process.Line(text)
	groups := regexp.MustCompile(pattern).FindStringSubmatch(line)
	if err != nil || groups == nil {
		t.Fatalf("no %s in %q: %v", pattern, line, err)
	}
	return groups[1:]
}

func TestEveryEmptyPageFitsAndIsLabelled(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	newTab(t, gateway.URL).tour("empty-", "sign-in")
	b := signedIn(t, gateway.URL, gateway.Token)
	b.inspect("empty-overview")
	b.tour("empty-", "targets", "sources", "schedules", "keys", "new-queue", "new-target", "new-source", "new-schedule",
		"new-key", "connections", "limits", "new-limit")
	gateway.Put("/queues/orders", nil)
	b.tour("empty-", "queue?queue=orders", "messages?queue=orders", "message?queue=orders&id=none",
		"publish?queue=orders", "settings?queue=orders", "jobs?queue=orders")
	b.expectRefusal(http.StatusNotFound)
	b.tour("empty-", "nowhere")
	b.see("There is no such page.")
}

func TestTheDemoOpensOntoAnExampleWhoseTroubleCanBeFixed(t *testing.T) {
	t.Parallel()
	command := exec.Command(rig.Binary(t), "demo", "--stay")
	command.Env = []string{"TMPDIR=" + t.TempDir()}
	demo := start(t, command)
	found := printed(t, demo, "Now serving", `at (\S+)/ui with the token (\S+)\. `)
	api := rig.NewClient(t, found[0]).WithToken(found[1])
	api.Post("/keys", rig.JSON{
		"name": "shop", "queues": []string{"orders", "shop-*"}, "can": []string{"publish", "read"},
	})

	b := signedIn(t, found[0], found[1])
	b.see("2 queues need attention", "This is n8n's test URL", "3 messages could not be delivered")
	b.inspect("busy-overview")
	b.tour("busy-", "queue?queue=invoices", "messages?queue=invoices&state=dead",
		"message?queue=invoices&id=invoice-1001",
		"edit-message?queue=invoices&id=invoice-1001", "targets", "schedules", "schedule?queue=reports&name=sales",
		"keys", "sources")
	b.press("checkout")
	b.see("no route's condition was true")
	b.inspect("busy-source")
	b.press("Delete…")
	b.inspect("busy-confirm")

	b.visit("")
	b.press("Fix target")
	b.press("Send test")
	b.see("Test: Not reached with 404", "Use the production URL")
	b.inspect("busy-target")
	broken := rig.As[struct{ URL string }](api.Get("/queues/crm-sync/targets/n8n")).URL
	b.fill("URL", strings.Replace(broken, "/webhook-test/", "/webhook/", 1))
	b.press("Save target")
	api.AwaitQueue("crm-sync", "a delivery", func(q rig.Queue) bool { return q.Acked > 0 })

	b.visit("messages?queue=payments&state=done")
	b.enter("tbody .name")
	b.see(`"type": "payment.succeeded"`, `"content-type": "application/json"`)

	b.do(chromedp.Navigate("about:blank")) // which asks the demo for nothing more
	if code, err := demo.Stop(); code != 0 || err != nil || strings.Contains(demo.Output(), "code=") {
		t.Errorf("the demo ended with %d, %v, and must print no link off a terminal:\n%s", code, err, demo.Output())
	}
}
