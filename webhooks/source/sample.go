package source

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sluice/webhooks/provider"
)

const (
	maxSamples       = 5
	maxSampleBytes   = 2048 // of the body
	maxSampleHeaders = 40
	maxSampleValue   = 256 // of the query and each header
)

// A Sample is the start of a request that was not stored, without its credentials.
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

func sampleOf(source *Source, r *provider.Request, at int64, reason string) []Sample {
	clip := func(text string) string { return strings.Clone(text[:min(len(text), maxSampleValue)]) }
	sample := Sample{
		At: at, Reason: reason, Method: r.Method, Query: clip(r.Query), Headers: map[string]string{},
		Body: string(r.Body[:min(len(r.Body), maxSampleBytes)]), Size: len(r.Body),
	}
	for name, value := range providerHeaders(r) {
		// With the body, a signature could be replayed.
		if strings.Contains(name, "signature") || strings.Contains(name, "hmac") ||
			(source.Verify != nil && name == source.Verify.Header) {
			value = hidden
		}
		if len(sample.Headers) < maxSampleHeaders {
			sample.Headers[strings.ToValidUTF8(clip(name), "")] = clip(value)
		}
	}
	return []Sample{sample}
}

const hidden = "[hidden]"

// credentialField finds a credential by its name. Each group is the text before one.
var credentialField = regexp.MustCompile(strings.ReplaceAll(
	`(?i)(NAME=)[^&\s]*`+ // in a query or a form
		`|(NAME"\s*:\s*")(?:[^"\\]|\\.)*`+ // in JSON
		`|(NAME%22%3A%22)[^%]*`+ // in JSON in a form, as Slack sends it
		`|(NAME"\r\n\r\n|<[\w:-]*NAME>)[^\r<]*`, // in a multipart form or XML
	"NAME", "(?:"+strings.Join(credentialEndings, "|")+")"))

// hideCredentials runs only on the samples that last until a flush.
func hideCredentials(samples []Sample) {
	for i := range samples {
		for _, text := range []*string{&samples[i].Query, &samples[i].Body} {
			*text = credentialField.ReplaceAllString(*text, "${1}${2}${3}${4}"+hidden)
		}
	}
}
