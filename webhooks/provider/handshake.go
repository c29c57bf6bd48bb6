package provider

import (
	"bytes"
	"crypto/subtle"
	"net/url"
)

// IsSlackCertificateCheck reports whether Slack is only checking the certificate of a command's URL.
// It need not sign that request.
func IsSlackCertificateCheck(r *Request) bool {
	if bytes.HasPrefix(r.Body, []byte("token=")) {
		return bytes.HasSuffix(r.Body, []byte("&ssl_check=1"))
	}
	return bytes.HasPrefix(r.Body, []byte("ssl_check=1"))
}

// MetaChallenge gives the text with which to answer Meta's check of a new URL.
func (v *Verify) MetaChallenge(r *Request) (string, error) {
	query, _ := url.ParseQuery(r.Query) // what cannot be read does not match
	knowsToken := subtle.ConstantTimeCompare([]byte(query.Get("hub.verify_token")), []byte(v.Token)) == 1
	if query.Get("hub.mode") != "subscribe" || !knowsToken {
		return "", unverified("hub.verify_token is not the source's token, or hub.mode is not subscribe")
	}
	return query.Get("hub.challenge"), nil
}
