package provider

import (
	"crypto/hmac"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/queue"
	"sluice/webhooks"
)

// replayWindow is what Stripe, Slack and the Standard Webhooks libraries all allow.
const replayWindow = 5 * time.Minute

// ErrUnverified means that a request did not prove that it came from the provider.
var ErrUnverified = errors.New("not verified")

func unverified(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnverified, fmt.Sprintf(format, args...))
}

// A Verifier is a [Verify] made ready to use.
type Verifier struct {
	settings Verify
	key      []byte
}

// NewVerifier fails if the secret does not suit the scheme.
func NewVerifier(v Verify) (*Verifier, error) {
	if preset, ok := schemes[v.Scheme]; ok {
		v.HMAC = preset
	}
	if v.Scheme != "standard" {
		return &Verifier{v, []byte(v.Secret)}, nil
	}
	// Providers' keys may be shorter than those that [webhooks.ParseSecret] lets Sluice sign with.
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(v.Secret, webhooks.SecretPrefix))
	if err != nil || len(key) == 0 {
		return nil, queue.Invalid("verify.secret", "Expected whsec_ followed by base64, as the provider shows it.")
	}
	return &Verifier{v, key}, nil
}

// A claim is what a request's headers say was signed.
type claim struct {
	header     string
	signatures []string // any one will do: providers send several while a secret is replaced
	preamble   string   // signed before the body
	timestamp  string   // in seconds, if the preamble has one
}

func (v *Verifier) claimOf(r *Request) claim {
	value := r.Header(v.settings.Header)
	c := claim{header: v.settings.Header, signatures: []string{value}}
	switch v.settings.Scheme {
	case "standard":
		family := "webhook-"
		if value == "" && r.Header("svix-signature") != "" {
			family = "svix-" // the same scheme under its older names
		}
		c.header, c.timestamp = family+"signature", r.Header(family+"timestamp")
		c.signatures, c.preamble = strings.Fields(r.Header(c.header)), r.Header(family+"id")+"."+c.timestamp+"."
	case "stripe":
		c.signatures = strings.Split(value, ",")
		for _, element := range c.signatures {
			if timestamp, ok := strings.CutPrefix(strings.TrimSpace(element), "t="); ok {
				c.timestamp = timestamp
			}
		}
		c.preamble = c.timestamp + "."
	case "slack":
		c.timestamp = r.Header("x-slack-request-timestamp")
		c.preamble = "v0:" + c.timestamp + ":"
	}
	return c
}

// Verify gives an [ErrUnverified] that says what is wrong, and quotes nothing.
func (v *Verifier) Verify(r *Request, now time.Time) error {
	c := v.claimOf(r)
	if r.Header(c.header) == "" {
		return unverified("the header %s is missing", c.header)
	}
	// Senders differ on whether they sign before or after compressing.
	if !v.signs(c, r.Body) && (r.Compressed == nil || !v.signs(c, r.Compressed)) {
		return unverified("the signature in %s does not match; check the source's secret", c.header)
	}
	if c.preamble == "" {
		return nil
	}
	seconds, err := strconv.ParseInt(c.timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > replayWindow {
		return unverified("the timestamp is not within 5 minutes of the gateway's clock")
	}
	return nil
}

func (v *Verifier) signs(c claim, body []byte) bool {
	mac := hmac.New(hashes[v.settings.Algorithm], v.key)
	mac.Write([]byte(c.preamble))
	mac.Write(body)
	expected := mac.Sum(nil)
	return slices.ContainsFunc(c.signatures, func(signature string) bool {
		encoded, prefixed := strings.CutPrefix(strings.TrimSpace(signature), v.settings.Prefix)
		given, err := encodings[v.settings.Encoding](encoded)
		return prefixed && err == nil && hmac.Equal(given, expected)
	})
}
