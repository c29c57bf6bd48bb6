package webhooks

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"strings"
	"unicode/utf8"
)

const maxFormFields = 10_000

var errNotForm = errors.New("not a form in UTF-8")

// A form's value is a string, a file's object, or an array of them where a name is repeated.
type form = map[string]any

func addField(f form, name string, value any) {
	switch earlier := f[name].(type) {
	case nil:
		f[name] = value
	case []any:
		f[name] = append(earlier, value)
	default:
		f[name] = []any{earlier, value}
	}
}

// ParseForm reads a form that is URL-encoded or multipart.
func ParseForm(contentType, body string) (map[string]any, error) {
	mediaType, params, _ := mime.ParseMediaType(contentType)
	switch mediaType {
	case "application/x-www-form-urlencoded":
		return ParseQuery(strings.TrimRight(strings.TrimPrefix(body, ByteOrderMark), "\r\n"))
	case "multipart/form-data":
		// The reader takes a body that is cut within a part's headers for a whole one.
		boundary := params["boundary"]
		if strings.Contains(body, "--"+boundary+"--") {
			return parseMultipart(multipart.NewReader(strings.NewReader(body), boundary))
		}
	}
	return nil, errNotForm
}

// ParseQuery gives the fields that it could read, even with an error.
func ParseQuery(query string) (map[string]any, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B")) // to a browser it is an ordinary character
	f := make(form, len(values))
	for name, all := range values {
		for _, value := range all {
			if !utf8.ValidString(name) || !utf8.ValidString(value) {
				err = errNotForm
			}
			addField(f, name, value)
		}
	}
	return f, err
}

func parseMultipart(parts *multipart.Reader) (form, error) {
	f := form{}
	for range maxFormFields + 1 {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the form was cut short
			return f, nil
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		if part.FileName() == "" && utf8.Valid(content) {
			addField(f, part.FormName(), string(content))
			continue
		}
		addField(f, part.FormName(), map[string]any{
			"filename": part.FileName(), "contentType": part.Header.Get("Content-Type"),
			"encoding": "base64", "data": base64.StdEncoding.EncodeToString(content),
		})
	}
	return nil, errNotForm
}
