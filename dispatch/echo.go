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

// An echoFilter hides a target's credentials in an answer that is to be a result. A result must otherwise keep
// its bytes, so it cannot hide all that the attempt log does: a path or a header's value may be ordinary words.
type echoFilter struct {
	credentials []string
	// The rest may be secret, and is hidden only in an answer that a credential has shown to be an echo.
	path   string
	fields []*regexp.Regexp // each finds a header or a query field, and its group is the text before the value
}

var (
	longWord = regexp.MustCompile(`[[:alnum:]]{12,}`)
	uuid     = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
)

// looksRandom holds for a UUID or a generated token, and not for words or numbers.
func looksRandom(text string) bool {
	const digits, longestWord = "0123456789", 20
	return uuid.MatchString(text) || slices.ContainsFunc(longWord.FindAllString(text, -1), func(word string) bool {
		isNumber := strings.Trim(word, digits) == ""
		return !isNumber && (len(word) > longestWord || strings.ContainsAny(word, digits))
	})
}

func newEchoFilter(u *url.URL, headers map[string]string, others []string) *echoFilter {
	password, _ := u.User.Password()
	f := &echoFilter{credentials: append([]string{password}, others...), path: strings.TrimSuffix(u.EscapedPath(), "/")}
	for name, value := range headers {
		if !isPublicHeader(name) {
			f.addField(name, value)
		}
	}
	for name, values := range u.Query() {
		for _, value := range values {
			f.addField(name, value)
		}
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if looksRandom(segment) {
			f.credentials = append(f.credentials, segment)
		}
	}
	return f
}

func (f *echoFilter) addField(name, value string) {
	name = strings.ToLower(name)
	if webhooks.IsCredential(name) || name == "key" || looksRandom(value) {
		f.credentials = append(f.credentials, value)
	}
	// A value is text where it is quoted, or where its name is not, so JSON stays valid.
	pattern := `(?i)(\b` + regexp.QuoteMeta(name) + `(?:": ?\[?"|: |=))` + regexp.QuoteMeta(value)
	if field, err := regexp.Compile(pattern); err == nil && value != "" { // it fails for what is not UTF-8
		f.fields = append(f.fields, field)
	}
}

// hide takes the headers of the push, some of whose credentials are its own.
func (f *echoFilter) hide(body string, pushed http.Header) string {
	leaseURL := pushed.Get("Sluice-Lease-Url")
	secrets := slices.Concat(f.credentials, credentialsIn(pushed), strings.Fields(pushed.Get("Webhook-Signature")))
	found := findSpellings(body, append(secrets, leaseURL[strings.LastIndexByte(leaseURL, '/')+1:]))
	if len(found) == 0 {
		return body
	}
	found = append(found, findSpellings(body, []string{f.path})...)
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may contain another
	for _, spelling := range found {
		body = strings.ReplaceAll(body, spelling, redacted)
	}
	for _, field := range f.fields {
		body = field.ReplaceAllString(body, "${1}"+redacted)
	}
	return body
}

// findSpellings looks for each secret as it is, as JSON may have it, and as a URL has it.
func findSpellings(body string, secrets []string) (found []string) {
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		quoted := webhooks.AppendString(nil, secret)
		inJSON := string(quoted[1 : len(quoted)-1])
		spellings := []string{secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(secret)}
		for _, spelling := range slices.Compact(spellings) {
			if strings.Contains(body, spelling) {
				found = append(found, spelling)
			}
		}
	}
	return found
}
