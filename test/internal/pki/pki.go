// Package pki is a throwaway certificate authority.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// KeyPair is a certificate with its private key.
type KeyPair struct {
	CertPEM, KeyPEM []byte
	TLS             tls.Certificate
}

// WriteFiles stores the pair in PEM files.
func (p KeyPair) WriteFiles(certFile, keyFile string) error {
	return errors.Join(os.WriteFile(certFile, p.CertPEM, 0o600), os.WriteFile(keyFile, p.KeyPEM, 0o600))
}

// Authority signs certificates.
type Authority struct{ KeyPair }

// NewAuthority makes a self-signed authority.
func NewAuthority(name string) (*Authority, error) {
	pair, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	return &Authority{pair}, err
}

// Pool returns a pool that trusts only this authority.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.TLS.Leaf)
	return pool
}

// IssueClient returns a client certificate that Kubernetes reads as this user and these groups.
func (a *Authority) IssueClient(user string, groups ...string) (KeyPair, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a)
}

// IssueServing returns a serving certificate for the DNS name, for loopback and for the extra addresses.
func (a *Authority) IssueServing(name string, extraIPs ...net.IP) (KeyPair, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name, "localhost"},
		IPAddresses: append([]net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, extraIPs...),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a)
}

// issue signs the template with the authority, or with its own key if there is none.
func issue(template *x509.Certificate, authority *Authority) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, fmt.Errorf("generate a key: %w", err)
	}
	// A guest's clock may lag the host's.
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().AddDate(0, 1, 0)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if authority != nil {
		signer = authority.TLS
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return KeyPair{}, fmt.Errorf("sign the certificate of %s: %w", template.Subject.CommonName, err)
	}
	pair := KeyPair{CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}
	if pair.KeyPEM, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return KeyPair{}, fmt.Errorf("encode a key: %w", err)
	}
	pair.TLS, err = tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	return pair, err
}
