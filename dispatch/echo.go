package dispatch

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sluice/webhooks"
)

// An echoFilter hides a target's secrets in an answer that is to be a result. A result must otherwise keep
// its bytes, so it cannot hide all that the attempt log does: a header's value may be an ordinary word.
type echoFilter struct {
	secrets []string
	// path finds the URL's path, unless it is the start of a longer one. It is nil for a short path.
	path *regexp.Regexp
	// thorough is the attempt log's redactor. It is for an answer that has proved to be an echo.
	thorough *strings.Replacer
}

var longWord = regexp.MustCompile(`[[:alnum:]]{12,}`)

// looksRandom holds for a UUID or a generated token, and for few words.
func looksRandom(text string) bool {
	const longestWord = 20
	return slices.ContainsFunc(longWord.FindAllString(text, -1), func(word string) bool {
		return len(word) > longestWord || strings.ContainsAny(word, "0123456789")
	})
}

func newEchoFilter(u *url.URL, headers map[string]string, others []string, thorough *strings.Replacer) *echoFilter {
	f := &echoFilter{secrets: slices.Clone(others), thorough: thorough}
	consider := func(name, value string) {
		name = strings.ToLower(name)
		if webhooks.IsCredential(name) || strings.HasSuffix(name, "key") || looksRandom(value) {
			f.secrets = append(f.secrets, value)
		}
	}
	for name, value := range headers {
		if !isPublicHeader(name) {
			consider(name, value)
		}
	}
	for name, values := range u.Query() {
		for _, value := range values {
			consider(name, value)
		}
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		consider("", segment)
	}
	password, _ := u.User.Password()
	f.secrets = append(f.secrets, password)

	path := strings.TrimSuffix(u.EscapedPath(), "/")
	if len(path) >= shortestSecret {
		quoted := strings.ReplaceAll(regexp.QuoteMeta(path), "/", `\\?/`)
		f.path = regexp.MustCompile(quoted + `((?:\\?/)?(?:$|[^\w/\\-]|\\[^/]))`)
	}
	return f
}

// hide takes the headers of the push, some of whose secrets are its own.
func (f *echoFilter) hide(body string, pushed http.Header) string {
	leaseURL := pushed.Get("Sluice-Lease-Url")
	secrets := slices.Concat(f.secrets, credentialsIn(pushed), strings.Fields(pushed.Get("Webhook-Signature")))
	secrets = append(secrets, leaseURL[strings.LastIndexByte(leaseURL, '/')+1:])

	var found []string
	isEcho := f.path != nil && f.path.MatchString(body)
	for _, secret := range secrets {
		for _, spelling := range spellingsOf(secret) {
			if len(secret) >= shortestSecret/2 && strings.Contains(body, spelling) {
				found = append(found, spelling)
				isEcho = isEcho || len(secret) >= shortestSecret
			}
		}
	}
	if !isEcho {
		return body
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may contain another
	for _, spelling := range found {
		body = strings.ReplaceAll(body, spelling, redacted)
	}
	if f.path != nil {
		body = f.path.ReplaceAllString(body, redacted+"$1")
	}
	return f.thorough.Replace(body)
}

// spellingsOf gives a text as it is, as JSON may have it, and as a URL has it.
func spellingsOf(text string) []string {
	quoted := webhooks.AppendString(nil, text)
	inJSON := string(quoted[1 : len(quoted)-1])
	return slices.Compact([]string{text, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(text)})
}
