package source

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"sluice/queue"
	"sluice/webhooks"
)

var lenient = json.JoinOptions(queue.Lenient, json.Deterministic(true))

// readBody decides a body's kind, and gives its value for expressions: of JSON, only
// what is wanted. A body that is not what it claims to be is kept as text or as bytes.
func readBody(contentType string, body []byte, wanted *selection) (webhooks.Kind, any) {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	isText := utf8.Valid(body) && (mediaType == "" || slices.ContainsFunc(textualTypes, func(part string) bool { return strings.Contains(mediaType, part) }))

	// Amazon SNS calls its JSON text/plain, and curl -d calls it a form.
	document := bytes.TrimSpace(bytes.TrimPrefix(body, []byte(webhooks.ByteOrderMark)))
	if isText && len(document) > 0 && (strings.HasSuffix(mediaType, "json") || document[0] == '{' || document[0] == '[') {
		if value, err := wanted.from(document); err == nil {
			return webhooks.KindJSON, value
		}
	}
	if strings.Contains(mediaType, "form-") {
		if form, err := webhooks.ParseForm(contentType, string(body)); err == nil {
			return webhooks.KindForm, form
		}
	}
	switch {
	case !isText && len(body) > 0:
		return webhooks.KindBinary, nil
	case wanted == nil:
		return webhooks.KindText, nil
	}
	return webhooks.KindText, string(body)
}

var textualTypes = []string{"text/", "json", "/xml", "+xml", "yaml", "jwt", "urlencoded"}
