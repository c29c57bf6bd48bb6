package webhooks

import (
	"net/url"
	"slices"
	"strings"
)

// HeaderText percent-encodes what a header cannot hold as it is, and "%" itself.
func HeaderText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r == '%' || r >= 0x7f }) {
		return text
	}
	return url.PathEscape(text)
}

// CredentialEndings are how the names of headers and fields that hold a credential end.
var CredentialEndings = []string{
	"authorization", "auth", "cookie", "token", "secret", "password", "apikey", "api-key", "api_key", "auth-key",
	"access-key", "secret-key", "clientstate",
}

// IsCredential takes a name in lower case.
func IsCredential(name string) bool {
	endsIn := func(ending string) bool { return strings.HasSuffix(name, ending) }
	return slices.ContainsFunc(CredentialEndings, endsIn) && !strings.HasSuffix(name, "idempotency-token")
}
