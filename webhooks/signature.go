package webhooks

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"io"
	"strings"
	"sync"
)

// SecretPrefix begins a Standard Webhooks secret.
const SecretPrefix = "whsec_"

// NewSecret gives a random Standard Webhooks secret as users see it.
func NewSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return SecretPrefix + base64.StdEncoding.EncodeToString(key)
}

// ParseSecret gives the key in a secret. Like the official libraries, it does
// not insist on the prefix.
func ParseSecret(text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), SecretPrefix))
	if err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New("expected whsec_ followed by 24 to 64 bytes in base64")
	}
	return key, nil
}

// A Signer computes HMAC-SHA256 under one key. It reuses its state, since setting that up
// costs as much as signing a small message.
type Signer struct{ macs sync.Pool }

// NewSigner gives a signer that is safe for concurrent use.
func NewSigner(key []byte) *Signer {
	return &Signer{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

func (s *Signer) sum(prefix string, body []byte) []byte {
	mac, _ := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	mac.Reset()
	_, _ = io.WriteString(mac, prefix) // a hash never fails
	mac.Write(body)
	return mac.Sum(nil)
}

// Sign gives one signature for the webhook-signature header.
func (s *Signer) Sign(id, timestamp string, body []byte) string {
	return "v1," + base64.StdEncoding.EncodeToString(s.sum(id+"."+timestamp+".", body))
}
