package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"sluice/test/rig/child"
)

// TLS is a server's TLS port. Its one certificate signs itself, and serves a client too.
type TLS struct{ Addr, CertFile, KeyFile string }

// StartTLS runs a server that speaks TLS and, as Redis does by default, asks for a client's certificate.
func StartTLS(t testing.TB) TLS {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "redistest"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	port, err := child.FreePort()
	must(t, err)

	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "tls.pem")
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	s := TLS{
		Addr:     "127.0.0.1:" + strconv.Itoa(port),
		CertFile: write("CERTIFICATE", certificate),
		KeyFile:  write("PRIVATE KEY", private),
	}
	Start(t, "--tls-port", strconv.Itoa(port),
		"--tls-cert-file", s.CertFile, "--tls-key-file", s.KeyFile, "--tls-ca-cert-file", s.CertFile)
	return s
}
