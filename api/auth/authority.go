package auth

import (
	"crypto"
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
	"time"
)

const (
	authorityLifetime = 30 * 365 * 24 * time.Hour
	// CertificateLifetime is how long a daemon's certificate lasts. See RenewAt.
	CertificateLifetime = 90 * 24 * time.Hour
	clockSkew           = time.Hour
)

// Authority is a certificate authority with its private key.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// NewPrivateKey returns a key of the type that all of Bobbin's certificates use.
func NewPrivateKey() (*ecdsa.PrivateKey, error) {
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

// NewAuthority makes a self-signed authority.
func NewAuthority(now time.Time) (*Authority, error) {
	key, err := NewPrivateKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Bobbin CA " + rand.Text()[:8]},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &Authority{certificate: certificate, key: key}, err
}

// ParseAuthority is the inverse of CertificatePEM and KeyPEM.
func ParseAuthority(certificatePEM, keyPEM []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok || !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not an authority's")
	}
	return &Authority{certificate: pair.Leaf, key: key}, nil
}

// CertificatePEM returns what peers need in order to trust the authority.
func (a *Authority) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}

// KeyPEM returns the private key.
func (a *Authority) KeyPEM() ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(a.key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// Identity is what a certificate vouches for.
type Identity struct {
	Kind  Kind // Manager, Node or Master
	Name  string
	Hosts []string // names and addresses
}

// Issue returns a certificate, as DER, that is good for servers and clients.
func (a *Authority) Issue(who Identity, public crypto.PublicKey, now time.Time) ([]byte, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: who.Name, OrganizationalUnit: []string{string(who.Kind)}},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(CertificateLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range who.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, public, a.key)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s %s: %w", who.Kind, who.Name, err)
	}
	return der, nil
}

// RenewAt returns when a third of a certificate's life is over, which leaves two months to retry.
func RenewAt(certificate *x509.Certificate) time.Time {
	return certificate.NotBefore.Add(certificate.NotAfter.Sub(certificate.NotBefore) / 3)
}
