// Package ui serves the operator's pages.
//
// Every page lies directly under /ui/ and takes its names from the query. So all links
// are relative and work under any path prefix, and a name such as ".." is only text.
// A page changes things by a POST to its own URL, whose field "do" names the action.
package ui

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/web/api"
	"sluice/web/auth"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A UI is the set of pages.
type UI struct {
	*api.API
	sessions *Sessions
	failures failures
	origins  *http.CrossOriginProtection
}

type (
	handler func(*request) error
	actions map[string]handler
)

// A page is one URL. Its "save" action runs when a POST names none.
type page struct {
	section string // of the top bar
	show    handler
	actions actions
	public  bool
}

func (u *UI) pages() map[string]page {
	return map[string]page{
		"":          {section: "queues", show: u.showOverview},
		"new-queue": {section: "queues", show: u.newQueue, actions: actions{"save": u.newQueue}},
		"queue": {section: "queues", show: u.showQueue, actions: actions{
			"pause": u.pauseQueue(true), "resume": u.pauseQueue(false), "delete": u.deleteQueue,
		}},
		"settings": {section: "queues", show: u.editSettings, actions: actions{"save": u.editSettings}},
		"publish":  {section: "queues", show: u.publish, actions: actions{"save": u.publish}},
		"messages": {section: "queues", show: u.showMessages, actions: actions{
			"replay": u.replayChosen, "run": u.runChosen, "delete": u.deleteChosen, "replay-all": u.replayAll,
			"purge": u.purge,
		}},
		"message":      {section: "queues", show: u.showMessage},
		"payload":      {section: "queues", show: u.downloadPayload},
		"result":       {section: "queues", show: u.downloadResult},
		"edit-message": {section: "queues", show: u.editMessage, actions: actions{"save": u.editMessage}},

		"jobs": {section: "queues", show: u.showJobs},
		"job":  {section: "queues", show: u.showJob, actions: actions{"close": u.closeJob}},

		"limits":    {section: "limits", show: u.showLimits},
		"new-limit": {section: "limits", show: u.newLimit, actions: actions{"save": u.newLimit}},
		"limit": {section: "limits", show: u.editLimit, actions: actions{
			"save": u.editLimit, "delete": u.deleteLimit,
		}},

		"targets":    {section: "targets", show: u.showTargets},
		"new-target": {section: "targets", show: u.newTarget, actions: actions{"save": u.newTarget}},
		"target": {section: "targets", show: u.editTarget, actions: actions{
			"save": u.editTarget, "test": u.testTarget, "pause": u.pauseTarget(true), "resume": u.pauseTarget(false),
			"rotate": u.rotateTarget, "delete": u.deleteTarget,
		}},

		"connections":    {section: "connections", show: u.showConnections},
		"new-connection": {section: "connections", show: u.newConnection, actions: actions{"save": u.newConnection}},
		"connection": {section: "connections", show: u.editConnection, actions: actions{
			"save": u.editConnection, "delete": u.deleteConnection,
		}},
		"workflow": {section: "connections", show: u.newWorkflowTarget, actions: actions{"save": u.newWorkflowTarget}},

		"sources": {section: "sources", show: u.showSources},
		"new-source": {section: "sources", show: u.newSource, actions: actions{
			"save": u.newSource, "preview": u.newSource,
		}},
		"source": {section: "sources", show: u.editSource, actions: actions{
			"save": u.editSource, "preview": u.editSource, "delete": u.deleteSource,
		}},

		"schedules": {section: "schedules", show: u.showSchedules},
		"new-schedule": {
			section: "schedules", show: u.newSchedule,
			actions: actions{"save": u.newSchedule, "preview": u.newSchedule},
		},
		"schedule": {section: "schedules", show: u.editSchedule, actions: actions{
			"save": u.editSchedule, "preview": u.editSchedule,
			"pause": u.pauseSchedule(true), "resume": u.pauseSchedule(false), "delete": u.deleteSchedule,
		}},

		"keys":    {section: "keys", show: u.showKeys, actions: actions{"revoke": u.revokeKey}},
		"new-key": {section: "keys", show: u.newKey, actions: actions{"save": u.newKey}},

		"sign-in": {public: true, show: u.showSignIn, actions: actions{"save": u.signIn, "sign-out": u.signOut}},
	}
}

// Mount adds the pages to an app.
func Mount(app *fiber.App, over *api.API, sessions *Sessions) error {
	u := &UI{API: over, sessions: sessions, origins: http.NewCrossOriginProtection()}
	if public, err := url.Parse(u.PublicURL); err == nil && public.Host != "" {
		if err := u.origins.AddTrustedOrigin(public.Scheme + "://" + strings.ToLower(public.Host)); err != nil {
			return err
		}
	}

	enter := func(c *fiber.Ctx) error { return c.Redirect("ui/") }
	app.Get("/", enter)
	app.Get("/ui", enter)
	app.Get("/ui/assets/:name", serveAsset)

	pages := u.pages()
	serve := func(c *fiber.Ctx) error {
		c.Set(fiber.HeaderContentSecurityPolicy, contentPolicy)
		c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
		c.Set(fiber.HeaderReferrerPolicy, "same-origin")
		c.Set(fiber.HeaderCacheControl, "no-store")
		r := newRequest(c, u)
		if err := u.serve(r, pages); err != nil {
			return r.showError(err)
		}
		return nil
	}
	app.Get("/ui/:page?", serve)
	app.Get("/ui/", serve)
	app.Post("/ui/:page", serve)
	return nil
}

func (u *UI) serve(r *request, pages map[string]page) error {
	p, found := pages[r.page]
	if u.isCrossSite(r) {
		return fiber.NewError(fiber.StatusForbidden, "This request came from another site, so nothing was changed. "+
			"If Sluice is behind a proxy, set PUBLIC_URL to the address in your browser.")
	}
	if !p.public {
		if err := u.admit(r); errors.Is(err, auth.ErrUnauthenticated) {
			return r.askToSignIn()
		} else if err != nil {
			return err
		}
		r.signedIn, r.section = true, p.section
	}
	if !found {
		return fiber.NewError(fiber.StatusNotFound, "There is no such page.")
	}
	if !r.isPost() {
		return p.show(r)
	}

	if err := r.readForm(); err != nil {
		return err
	}
	if act := p.actions[cmp.Or(r.form.Get("do"), "save")]; act != nil {
		return act(r)
	}
	return fiber.NewError(fiber.StatusBadRequest, "This page has no such action. Reload it and try again.")
}

func (u *UI) isCrossSite(r *request) bool {
	header := http.Header{"Origin": {r.Get(fiber.HeaderOrigin)}, "Sec-Fetch-Site": {r.Get("Sec-Fetch-Site")}}
	request := &http.Request{Method: r.Method(), Host: r.Hostname(), URL: &url.URL{}, Header: header}
	return u.origins.Check(request) != nil
}

// admit takes a session, or the API token as the API takes it.
func (u *UI) admit(r *request) error {
	if u.isOperator(r.ctx, auth.BearerToken(r.Get(fiber.HeaderAuthorization))) {
		return nil
	}
	r.hasSession = true
	return u.sessions.check(r.ctx, r.Cookies(u.sessions.cookie))
}

func (u *UI) isOperator(ctx context.Context, token string) bool {
	caller, err := u.Auth.Authenticate(ctx, token)
	return err == nil && caller.Operator
}
