package rsmq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
)

const (
	maxSeconds = 9_999_999
	// fieldBytes is the room in a body for everything but a message.
	fieldBytes = 16 << 10
)

var (
	qnameFormat    = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,160}$`)
	idFormat       = regexp.MustCompile(`^[a-zA-Z0-9:]{32}$`)
	leadingInteger = regexp.MustCompile(`^[+-]?\d+`)
)

// tokenOf also reads Basic credentials, which a client that sets no headers can put in
// its URL. The token is the password, or the user name if that stands alone.
func tokenOf(header string) string {
	scheme, encoded, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return auth.BearerToken(header)
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil {
		return ""
	}
	user, password, _ := strings.Cut(string(decoded), ":")
	return cmp.Or(password, user)
}

// A request is a call that has been admitted, with its path decoded and checked.
type request struct {
	*fiber.Ctx
	caller    auth.Caller
	queue, id string

	bodies intake.BodyReader
}

// readPath lets through ids that RSMQ would not, since the API can publish them.
func (r *request) readPath() (err error) {
	if r.queue, err = intake.Param(r.Ctx, "qname"); err != nil || (r.queue != "" && !qnameFormat.MatchString(r.queue)) {
		return invalidFormat("qname")
	}
	if r.id, err = intake.Param(r.Ctx, "id"); err != nil || (r.id != "" && queue.CheckID(r.id) != nil) {
		return invalidFormat("id")
	}
	return nil
}

// ctx never ends: Fiber cannot tell when a caller leaves, and the store bounds its own calls.
func (*request) ctx() context.Context { return context.Background() }

// fields are all that any route reads from a body, each as JSON.
type fields struct {
	Message intake.Raw `json:"message"`
	Delay   intake.Raw `json:"delay"`
	VT      intake.Raw `json:"vt"`
	Maxsize intake.Raw `json:"maxsize"`
}

// fields reads JSON or a form. A body of any other type says nothing.
func (r *request) fields(limit int) (f fields, err error) {
	body, err := r.bodies.Read(r.Ctx, limit)
	if err != nil {
		return f, err
	}
	mediaType, parameters, _ := mime.ParseMediaType(r.Get(fiber.HeaderContentType))
	var form url.Values
	switch {
	// `curl -d` calls JSON a form.
	case mediaType == fiber.MIMEApplicationJSON, bytes.HasPrefix(bytes.TrimLeft(body, "\uFEFF \t\r\n"), []byte("{")):
		err = intake.DecodeKnown(body, &f)
		return f, err
	case mediaType == fiber.MIMEApplicationForm:
		// Go refuses a bare semicolon, which Express takes as text.
		form, err = url.ParseQuery(strings.ReplaceAll(string(body), ";", "%3B"))
	case mediaType == fiber.MIMEMultipartForm:
		var parts *multipart.Form
		// With room for the whole body, no part is spilled to a file.
		parts, err = multipart.NewReader(bytes.NewReader(body), parameters["boundary"]).ReadForm(int64(limit))
		if err == nil {
			form = parts.Value
		}
	}
	if err != nil {
		return f, queue.Invalid("", "The form cannot be read: %v.", err)
	}
	if !utf8.ValidString(form.Get("message")) {
		return f, queue.Invalid("message", "This is not UTF-8; encode it so.")
	}
	value := func(name string) intake.Raw { return quoted(form.Get(name), form.Has(name)) }
	return fields{value("message"), value("delay"), value("vt"), value("maxsize")}, nil
}

func (r *request) queryVT() intake.Raw {
	return quoted(r.Query("vt"), r.Context().QueryArgs().Has("vt"))
}

func quoted(text string, given bool) intake.Raw {
	if !given {
		return ""
	}
	return intake.Raw(webhooks.AppendString(nil, text))
}

func given(value intake.Raw) bool { return value != "" && value != "null" }

func isString(value intake.Raw) bool { return strings.HasPrefix(string(value), `"`) }

// textOf gives the text of a JSON string, in which half a surrogate pair becomes U+FFFD.
func textOf(value intake.Raw) string {
	unquoted, _ := jsontext.AppendUnquote(nil, value) // the error only tells of that replacement
	return string(unquoted)
}

// integer reads a value as JavaScript's parseInt does: 1.9 is 1, and "5x" is 5.
func integer(value intake.Raw) (n int64, ok bool) {
	digits := string(value)
	if isString(value) {
		digits = leadingInteger.FindString(strings.TrimSpace(textOf(value)))
	}
	number, err := strconv.ParseFloat(digits, 64)
	return int64(max(-1<<53, min(number, 1<<53))), err == nil
}

// milliseconds reads a vt or a delay, which are in seconds.
func milliseconds(field string, value intake.Raw) (int64, error) {
	seconds, ok := integer(value)
	if !ok || seconds < 0 || seconds > maxSeconds {
		return 0, invalidValue(field, 0, maxSeconds)
	}
	return seconds * 1000, nil
}
