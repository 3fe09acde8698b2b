package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"

	"k8s.io/client-go/util/cert"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
)

// TLS names the files and limits of a TLS port.
type TLS struct {
	CertFile, KeyFile string
	// ClientCAFile, if set, makes a client certificate that it signed a requirement.
	ClientCAFile string
	MinVersion   uint16
	CipherSuites []uint16
}

// Config returns a configuration that reads the files at each handshake, so that a rotation takes effect at once.
// It uses a self-signed certificate for as long as there is no other.
func (t TLS) Config(log *slog.Logger) (*tls.Config, error) {
	keys := &keyring{TLS: t, certificate: Certificate{CertFile: t.CertFile, KeyFile: t.KeyFile}, warnings: logging.Warnings{Log: log}}
	keys.current = &tls.Config{MinVersion: t.MinVersion, CipherSuites: t.CipherSuites}
	if err := keys.loadClientCA(); err != nil {
		return nil, fmt.Errorf("--metrics-want-cli-auth needs the CA of --metrics-client-ca-file: %w", err)
	}
	if err := keys.loadCertificate(); errors.Is(err, fs.ErrNotExist) {
		log.Info("metrics use a self-signed certificate", "missing", t.CertFile)
		if err := keys.selfSign(); err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, fmt.Errorf("load the metrics certificate %s: %w", t.CertFile, err)
	}
	return &tls.Config{GetConfigForClient: keys.reload}, nil
}

// keyring holds the last good content of each file.
type keyring struct {
	TLS
	mutex       sync.Mutex
	current     *tls.Config
	certificate Certificate
	selfSigned  bool
	warnings    logging.Warnings
}

func (k *keyring) reload(*tls.ClientHelloInfo) (*tls.Config, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	err := k.loadCertificate()
	if k.selfSigned && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	k.warnings.SetError("metrics keep their last certificates", errors.Join(err, k.loadClientCA()))
	return k.current.Clone(), nil
}

func (k *keyring) loadCertificate() error {
	pair, err := k.certificate.Load()
	if pair != nil {
		k.current.Certificates = []tls.Certificate{*pair}
		k.selfSigned = false
	}
	return err
}

// Certificate is a pair of files that may be replaced at any time. It is for one goroutine at a time.
type Certificate struct {
	CertFile, KeyFile string
	lastGood          *tls.Certificate
}

// Load reads the files. With an error it returns the last good pair, or nil if there never was one.
func (c *Certificate) Load() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err == nil {
		c.lastGood = &pair
	}
	return c.lastGood, err
}

func (k *keyring) loadClientCA() error {
	if k.ClientCAFile == "" {
		return nil
	}
	pool, err := cert.NewPool(k.ClientCAFile)
	if err == nil {
		k.current.ClientCAs, k.current.ClientAuth = pool, tls.RequireAndVerifyClientCert
		// A resumed session would skip the check against a rotated CA.
		k.current.SessionTicketsDisabled = true
	}
	return err
}

func (k *keyring) selfSign() error {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	k.current.Certificates, k.selfSigned = []tls.Certificate{pair}, true
	return err
}
