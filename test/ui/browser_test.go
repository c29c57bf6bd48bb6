// Package ui_test does an operator's work in Chromium, on the built binary.
package ui_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

// chromium is one browser for all tests, started by the first that needs it.
var (
	stopChromium = func() {}
	chromium     = sync.OnceValues(startChromium)
)

func TestMain(m *testing.M) {
	code := rig.Main(m)
	stopChromium()
	os.Exit(code)
}

func startChromium() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.IgnoreCertErrors, // of the tests' own proxy
		chromedp.WSURLReadTimeout(child.Patience))
	// Otherwise chromedp looks in the usual places.
	if path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")); err == nil {
		options = append(options, chromedp.ExecPath(path))
	} else if os.Getenv("CHROMIUM") != "" {
		return nil, err
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	browser, closeBrowser := chromedp.NewContext(allocator)
	stopChromium = func() {
		closeBrowser()
		stop()
	}
	return browser, chromedp.Do(browser)
}

// A tab has cookies of its own. It finds things by their words, as a person does, and
// fails its test on a page with the wrong status, or on a complaint in the console.
type tab struct {
	t       *testing.T
	ctx     context.Context
	base    string
	refusal int // the status that the next page must have, if not 200
}

func newTab(t *testing.T, base string) *tab {
	t.Helper()
	browser, err := chromium()
	if err != nil {
		t.Fatalf("start Chromium (CHROMIUM can name it): %v", err)
	}
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, base: base}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)); err != nil {
		t.Fatal(err)
	}
	var listener sync.WaitGroup
	messages := chromedp.Console(ctx)
	listener.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if isComplaint(message) {
				t.Errorf("the console has %s at %s", message, message.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		listener.Wait()
	})
	return b
}

// isComplaint passes over what depends on timing: a note that autofocus came too late, and
// the 4xx of a refresh that finds its subject gone. [tab.arrive] checks the status of pages.
func isComplaint(message chromedp.ConsoleMessage) bool {
	refusedPage := strings.Contains(message.Text, "responded with a status of 4") &&
		!strings.Contains(message.URL, "/assets/")
	return message.Type != chromedp.ConsoleDebug && message.Type != chromedp.ConsoleInfo && !refusedPage
}

func (b *tab) expectRefusal(status int) { b.refusal = status }

// signedIn gives a tab on the overview.
func signedIn(t *testing.T, base, token string) *tab {
	t.Helper()
	b := newTab(t, base)
	b.visit("")
	b.fill("API token", token)
	b.press("Sign in")
	b.see("Sign out")
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, child.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b)
	}
}

func (b *tab) visit(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + "/ui/" + page))
	b.arrive("a visit to " + page)
}

// arrive waits until the page that was acted on has given way to the next, and checks its status.
func (b *tab) arrive(after string) {
	b.t.Helper()
	b.await("the page after "+after, `() => !window.actedOn && document.readyState === 'complete'`)
	status, err := eval[int](b, `() => performance.getEntriesByType('navigation')[0].responseStatus`)
	if want := cmp.Or(b.refusal, http.StatusOK); status != want {
		b.t.Fatalf("the page after %s has status %d (%v), want %d:\n%s", after, status, err, want, b)
	}
	b.refusal = 0
}

// eval calls a JavaScript function. While a page is being replaced, it may fail.
func eval[T any](b *tab, function string, args ...any) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, child.Patience)
	defer cancel()
	list, err := json.Marshal(append([]any{}, args...))
	if err != nil {
		return *new(T), err
	}
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list)))
}

// await calls a JavaScript function until it gives true.
func (b *tab) await(what, function string, args ...any) {
	b.t.Helper()
	rig.Await(b.t, what, func() ([]any, bool) {
		met, err := eval[bool](b, function, args...)
		return []any{err, b}, met
	})
}

// String gives the page's text.
func (b *tab) String() string {
	text, _ := eval[string](b, `() => document.body.innerText`)
	return text
}

// see waits until the page shows all these texts.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("the page to show %q", texts),
		`(texts) => document.readyState === 'complete' && texts.every((text) => `+
			`document.body.innerText.replaceAll('\u00a0', ' ').includes(text))`, texts)
}

// wantAbsent looks at the markup, which has the values of fields too.
func (b *tab) wantAbsent(texts ...string) {
	b.t.Helper()
	markup, err := eval[string](b, `() => document.documentElement.outerHTML`)
	for _, text := range texts {
		if err != nil || strings.Contains(markup, text) {
			b.t.Fatalf("the page holds %q (%v):\n%s", text, err, b)
		}
	}
}

// click clicks the first visible thing that has these words.
func (b *tab) click(words string) {
	b.t.Helper()
	b.await("something to click that says "+words, `(words) => {
		const clickable = 'main :is(a, button, summary, label, input[aria-label]), header :is(a, button)';
		const thing = [...document.querySelectorAll(clickable)]
			.find((e) => (e.ariaLabel ?? e.innerText).trim() === words && e.checkVisibility());
		if (document.readyState !== 'complete' || !thing) return false;
		window.actedOn = true;
		thing.click();
		return true;
	}`, words)
}

// press clicks, and waits for the next page.
func (b *tab) press(words string) {
	b.t.Helper()
	b.click(words)
	b.arrive(words)
}

// enter presses the Enter key in an element, once there is one, and waits for the next page.
func (b *tab) enter(selector string) {
	b.t.Helper()
	b.await("the focus in "+selector, `(selector) => {
		document.querySelector(selector)?.focus();
		return window.actedOn = document.activeElement.matches(selector);
	}`, selector)
	b.do(chromedp.KeyEvent("\r"))
	b.arrive("Enter in " + selector)
}

const labelled = `(label) => [...document.querySelectorAll('input, select, textarea')]
	.findLast((e) => (e.labels?.[0]?.innerText.trim() ?? e.ariaLabel) === label && e.checkVisibility())`

// fill gives a value to the last visible field with this label. A choice is named by its words.
func (b *tab) fill(label, value string) {
	b.t.Helper()
	b.await("the field "+label, `(label, value) => {
		const field = (`+labelled+`)(label);
		if (document.readyState !== 'complete' || !field) return false;
		field.focus();
		field.value = field.options ? [...field.options].find((option) => option.text === value).value : value;
		return field.dispatchEvent(new Event('input', { bubbles: true }));
	}`, label, value)
}

func (b *tab) wantValue(label, value string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to hold %q", label, value), `(label, value) => (`+labelled+`)(label)?.value === value`,
		label, value)
}

// refused presses a button, and expects the problem beside the field, which has the focus.
func (b *tab) refused(button, label, problem string) {
	b.t.Helper()
	b.expectRefusal(http.StatusBadRequest)
	b.press(button)
	b.await(fmt.Sprintf("%q beside %s", problem, label), `(label, problem) => {
		const field = document.querySelector('[aria-invalid=true]');
		return field.labels[0].innerText === label && field.checkVisibility() && field === document.activeElement &&
			document.getElementById(field.getAttribute('aria-describedby')).innerText.includes(problem);
	}`, label, problem)
}

// copied gives the text beside the page's Copy button.
func (b *tab) copied() string {
	b.t.Helper()
	text, err := eval[string](b, `() => document.querySelector('.copy code').textContent`)
	if err != nil {
		b.t.Fatal(err)
	}
	return text
}
