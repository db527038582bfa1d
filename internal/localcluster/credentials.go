package localcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Files in the private folder. Those of a certificate hold its key too.
const (
	authorityFile  = "ca.crt"
	servingFile    = "serving.pem"
	nodeClientFile = "node-client.pem"
	signingKeyFile = "service-accounts.key"
	tokenFile      = "tokens.csv"
)

type credentials struct {
	adminToken   string
	authorityPEM []byte
	nodeTLS      *tls.Config
}

func writeCredentials(dir string) (*credentials, error) {
	authority, err := issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "sluice-local-ca"}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return nil, err
	}
	serving, servingErr := issue(authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "sluice-local"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(ServiceIP)},
		DNSNames:    []string{"localhost"},
	})
	client, clientErr := issue(authority, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(servingErr, clientErr, keyErr); err != nil {
		return nil, err
	}

	trusted := x509.NewCertPool()
	trusted.AddCert(authority.certificate)
	c := &credentials{
		adminToken:   rand.Text(),
		authorityPEM: authority.certificatePEM(),
		nodeTLS: &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{serving.certificate.Raw}, PrivateKey: serving.key}},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    trusted,
			MinVersion:   tls.VersionTLS13,
		},
	}
	write := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o600) }
	return c, errors.Join(
		write(authorityFile, c.authorityPEM),
		write(servingFile, append(serving.certificatePEM(), serving.keyPEM...)),
		write(nodeClientFile, append(client.certificatePEM(), client.keyPEM...)),
		write(signingKeyFile, signingKey),
		write(tokenFile, []byte(c.adminToken+",admin,admin,system:masters\n")),
	)
}

type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	keyPEM      []byte
}

// issue makes a key and its certificate, which is self-signed if issuer is nil.
func issue(issuer *keyPair, template *x509.Certificate) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &keyPair{certificate: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	pair := &keyPair{key: key}
	if pair.certificate, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	pair.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}

func (p *keyPair) certificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.certificate.Raw})
}
