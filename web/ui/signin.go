package ui

import (
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"sluice/web/intake"
)

const maxFailures = 10

// failures counts each address's failed sign-ins.
type failures struct{ intake.AddressCounts }

// try counts an attempt as failed before it is judged, so that many at once gain nothing.
func (f *failures) try(address string, now time.Time) (allowed bool) {
	count, _ := f.Add(address, now)
	return count <= maxFailures
}

func (r *request) askToSignIn() error {
	next := r.here()
	if r.isPost() {
		next = r.back()
	} else if r.isRefresh() {
		return r.SendStatus(fiber.StatusNoContent) // the script reloads the page
	}
	if next == home {
		next = ""
	}
	return r.goTo(link("sign-in", "next", next))
}

func (r *request) showSignIn(status int, problem string) error {
	r.Status(status)
	return r.show("signin", "Sign in", fiber.Map{
		"Problem": problem, "Action": link("sign-in", "next", r.query.Get("next")),
	})
}

func (u *UI) showSignIn(r *request) error {
	if u.admit(r) == nil {
		return r.goTo(local(r.query.Get("next")))
	}
	if !r.query.Has("code") {
		return r.showSignIn(fiber.StatusOK, "")
	}
	good, err := u.sessions.redeem(r.ctx, r.query.Get("code"))
	if err != nil {
		return err
	} else if !good {
		return r.showSignIn(fiber.StatusForbidden,
			"This link has been used, or is too old. Sign in with the API token.")
	}
	return u.beginSession(r)
}

func (u *UI) signIn(r *request) error {
	if !u.failures.try(r.IP(), time.Now()) {
		r.Set(fiber.HeaderRetryAfter, "60")
		return r.showSignIn(fiber.StatusTooManyRequests, "Too many failed sign-ins. Wait a minute, then try again.")
	}
	if !u.isOperator(r.ctx, strings.TrimSpace(r.form.Get("token"))) {
		return r.showSignIn(fiber.StatusForbidden, "That is not the API token. A scoped key cannot sign in.")
	}
	u.failures.TakeBack(r.IP())
	return u.beginSession(r)
}

func (u *UI) beginSession(r *request) error {
	session, err := u.sessions.begin()
	if err != nil {
		return err
	}
	r.setCookie(u.sessions.cookie, session, sessionLifetime)
	return r.goTo(local(r.query.Get("next")))
}

func (u *UI) signOut(r *request) error {
	r.setCookie(u.sessions.cookie, "", -time.Second)
	if err := u.sessions.end(r.ctx, r.Cookies(u.sessions.cookie)); err != nil {
		return err
	}
	return r.goTo("sign-in")
}
