package dispatch

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	redacted       = "[hidden]"
	shortestSecret = 8 // shorter texts are ordinary words
)

// publicHeaders never hold a credential.
var publicHeaders = []string{"Accept", "Accept-Language", "Cache-Control", "Content-Type", "Host", "User-Agent"}

func isPublicHeader(name string) bool {
	return slices.Contains(publicHeaders, http.CanonicalHeaderKey(name))
}

// credentialsIn gives those with which a push signs in, without their scheme.
func credentialsIn(header http.Header) (secrets []string) {
	for _, name := range []string{"Authorization", "X-Amz-Security-Token"} {
		credential := header.Get(name)
		if credential != "" {
			secrets = append(secrets, credential[strings.IndexByte(credential, ' ')+1:])
		}
	}
	return secrets
}

var authorization = regexp.MustCompile(`\b(Basic|Bearer) [\w+/.~-]*[A-Z\d][\w+/.~-]{6,}=*`)

// withoutAuthorization is for text that comes long after a push, when its credential is no longer known.
func withoutAuthorization(text string) string {
	return authorization.ReplaceAllString(text, "$1 "+redacted)
}

// redactorFor hides a target's credentials, and any others, in what its receiver says. A URL's path
// may be one, and error pages quote it whole or in part. What the queue's name gives away is no secret.
func redactorFor(queueName string, u *url.URL, headers map[string]string, others []string) *strings.Replacer {
	var pairs []string
	hide := func(text string, shortest int) {
		if len(text) >= shortest && !strings.Contains(queueName, strings.Trim(text, "/")) {
			pairs = append(pairs, text, redacted)
		}
	}
	for _, path := range []string{u.EscapedPath(), u.Path} {
		path = strings.TrimSuffix(path, "/") // a redirect may quote it without
		hide(path, shortestSecret/2)
		for _, rest, found := strings.Cut(path, "/"); found; _, rest, found = strings.Cut(rest, "/") {
			hide(rest, shortestSecret)
		}
	}
	hide(u.RawQuery, shortestSecret/2)
	for _, values := range u.Query() {
		hide(values[0], shortestSecret)
	}
	for name, value := range headers {
		if !isPublicHeader(name) {
			hide(value, shortestSecret)
		}
	}
	for _, secret := range others {
		hide(secret, shortestSecret/2)
	}
	return strings.NewReplacer(pairs...)
}
