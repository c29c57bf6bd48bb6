// Package source keeps the inbound URLs, and turns the requests that they receive into messages.
package source

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"sluice/queue"
	"sluice/webhooks/provider"
)

const (
	maxRoutes = 50

	defaultDedupe = 24 * time.Hour
)

// DefaultWaitMs is how long a caller waits for a result, unless the source says otherwise.
const DefaultWaitMs = 30_000

// Settings are what a user chooses about a source.
type Settings struct {
	Routes []Route `json:"routes"`
	// These five are expressions.
	Split    string `json:"split,omitzero"`
	ID       string `json:"id,omitzero"`
	Key      string `json:"key,omitzero"`
	Group    string `json:"group,omitzero"`
	Priority string `json:"priority,omitzero"`
	// DedupeMs is how long an id is remembered. Nil is a day.
	DedupeMs *int64 `json:"dedupeMs,omitzero"`
	provider.Protocol
	// WaitMs is how long a caller waits for the reply "result". Nil is [DefaultWaitMs].
	WaitMs *int64 `json:"waitMs,omitzero"`
}

func (s Settings) dedupeMs() int64 {
	if s.DedupeMs == nil {
		return defaultDedupe.Milliseconds()
	}
	return *s.DedupeMs
}

// A Route copies into a queue the requests for which an expression is true.
type Route struct {
	Queue string `json:"queue"`
	When  string `json:"when,omitzero"` // empty is always
}

// A Source is an inbound URL. Its JSON is the whole of it, secrets included, as the
// store and an export hold it.
type Source struct {
	Name string `json:"name"`
	Settings
	Slug      string `json:"slug"`   // the unguessable part of the URL
	Origin    string `json:"origin"` // through which it was first saved
	CreatedAt int64  `json:"createdAt"`
	// VerificationToken is a secret that the provider sent in its handshake. It is kept until it is the source's.
	VerificationToken string `json:"verificationToken,omitzero"`
}

// URL gives the address to hand to the provider. publicURL may be empty.
func (s Source) URL(publicURL string) string {
	return cmp.Or(publicURL, s.Origin) + "/in/" + s.Name + "/" + s.Slug
}

// Public gives the settings without their secrets.
func (s Source) Public() Settings {
	if s.Verify != nil {
		verify := *s.Verify
		verify.Secret, verify.Token = "", ""
		s.Verify = &verify
	}
	return s.Settings
}

// replaceSettings keeps, under the same scheme, the secrets that settings leave out.
func (s *Source) replaceSettings(settings Settings) {
	settings.Verify = settings.Verify.WithSecretsOf(s.Verify)
	s.Settings = settings
}

// forgetSavedToken keeps a verification token from being shown once it has become the secret.
func (s *Source) forgetSavedToken() {
	if s.Verify == nil || s.Verify.Secret == s.VerificationToken {
		s.VerificationToken = ""
	}
}

// A name is part of a URL, and ends at the first colon of a message id.
var (
	sourceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)
	sourceSlug = regexp.MustCompile(`^[a-z0-9]{26,100}$`)
)

func (s *Source) checkAddress() error {
	switch {
	case !sourceName.MatchString(s.Name):
		return queue.Invalid("name",
			`A source's name is up to 100 letters, digits, "-", "_" and ".", and starts with a letter or digit.`)
	case !sourceSlug.MatchString(s.Slug):
		return queue.Invalid("slug", "Expected the last part of the source's URL, as it was exported.")
	}
	return nil
}

// Check tidies the settings, and checks all but their secrets and expressions.
func (s *Settings) Check() error {
	if len(s.Routes) == 0 || len(s.Routes) > maxRoutes {
		return queue.Invalid("routes", `Give 1 to %d routes, such as [{"queue": "orders"}].`, maxRoutes)
	}
	for i, route := range s.Routes {
		if err := queue.CheckName(fmt.Sprintf("routes.%d.queue", i), "Queue name", route.Queue); err != nil {
			return err
		}
	}
	return cmp.Or(queue.CheckRange("dedupeMs", s.dedupeMs(), 0, queue.MaxWaitMs), s.Protocol.Check(), s.checkWait())
}
