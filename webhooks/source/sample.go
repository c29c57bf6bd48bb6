package source

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sluice/queue"
	"sluice/webhooks"
	"sluice/webhooks/provider"
)

const (
	maxSamples       = 5
	maxSampleBytes   = 2048 // of the body
	maxSampleHeaders = 40
	maxSampleValue   = 256 // of the query and each header
)

// A Sample is the start of a request that was not accepted, without its credentials.
type Sample struct {
	At      int64             `json:"at"`
	Reason  string            `json:"reason"`
	Method  string            `json:"method"`
	Query   string            `json:"query"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Size    int               `json:"size"` // of the whole body
}

func newest(later, earlier []Sample) []Sample {
	if len(later) == 0 {
		return earlier
	}
	all := slices.Concat(later, earlier)
	slices.SortStableFunc(all, func(a, b Sample) int { return cmp.Compare(b.At, a.At) })
	return all[:min(len(all), maxSamples)]
}

// sampleOf leaves it to [receiver.hideInSamples] to hide what is in the query and the body.
func (rc *receiver) sampleOf(r *provider.Request, at int64, reason string) []Sample {
	clip := func(text string) string { return strings.Clone(text[:min(len(text), maxSampleValue)]) }
	sample := Sample{
		At: at, Reason: queue.Excerpt(reason), Method: r.Method, Query: clip(r.Query), Headers: map[string]string{},
		Body: string(r.Body[:min(len(r.Body), maxSampleBytes)]), Size: len(r.Body),
	}
	headers := rc.shownHeaders(r)
	for _, h := range headers[:min(len(headers), maxSampleHeaders)] {
		sample.Headers[strings.ToValidUTF8(clip(h.Name), "")] = clip(h.Value)
	}
	return []Sample{sample}
}

func (rc *receiver) shownHeaders(r *provider.Request) (headers []provider.Header) {
	for name, value := range rc.keptHeaders(r) {
		if rc.isSignature(name) {
			value = hidden // with the body, it could be replayed
		}
		headers = append(headers, provider.Header{Name: name, Value: value})
	}
	return headers
}

func (rc *receiver) withoutCredentials(r *provider.Request) *provider.Request {
	return &provider.Request{
		Method: r.Method, Path: r.Path, Query: rc.hide(r.Query), Headers: rc.shownHeaders(r),
		Body: []byte(rc.hide(string(r.Body))),
	}
}

const hidden = "[hidden]"

// credentialField finds a credential by its name. Each group is the text before one.
var credentialField = regexp.MustCompile(strings.ReplaceAll(
	`(?i)(NAME=)(?:[^&\s"<\\]|\\[^"])*`+ // in a query or a form, or in a URL within JSON or XML
		`|(NAME"\s*:\s*")(?:[^"\\]|\\.)*`+ // in JSON
		`|(NAME%22%3A%22)[^%]*`+ // in JSON in a form, as Slack sends it
		`|(NAME"\r\n\r\n|<[\w:-]*NAME>)[^\r<]*`, // in a multipart form or XML
	"NAME", "(?:"+strings.Join(webhooks.CredentialEndings, "|")+")"))

// A shorter secret would be found where it is not meant.
const minSecretLength = 6

// hide also finds the source's secret under any name, as some providers send it in the body.
func (rc *receiver) hide(text string) string {
	if rc.Verify != nil && len(rc.Verify.Secret) >= minSecretLength {
		secret := rc.Verify.Secret
		for _, written := range []string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`)} {
			text = strings.ReplaceAll(text, written, hidden)
		}
	}
	return credentialField.ReplaceAllString(text, "${1}${2}${3}${4}"+hidden)
}

// hideInSamples runs only on the samples that last until a flush.
func (rc *receiver) hideInSamples(samples []Sample) {
	for i := range samples {
		samples[i].Query, samples[i].Body = rc.hide(samples[i].Query), rc.hide(samples[i].Body)
	}
}
