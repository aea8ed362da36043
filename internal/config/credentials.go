package config

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin/bobbin/api/auth"
)

// The files in a manager's credentials directory.
const (
	CAFile      = "ca.crt"
	caKeyFile   = "ca.key"
	rootKeyFile = "root.key"
)

// Credentials are what makes a process a manager of one cluster. They are never in the Raft log or a backup.
type Credentials struct {
	Root      auth.Key
	Authority *auth.Authority
}

// NewCredentials makes those of a new cluster.
func NewCredentials() (Credentials, error) {
	authority, err := auth.NewAuthority(time.Now())
	return Credentials{Root: auth.NewKey(), Authority: authority}, err
}

// LoadCredentials reads a manager's credentials directory.
func LoadCredentials(dir string) (Credentials, error) {
	content := map[string][]byte{}
	for _, name := range []string{CAFile, caKeyFile, rootKeyFile} {
		var err error
		if content[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
			return Credentials{}, fmt.Errorf("read the manager's credentials: %w", err)
		}
	}
	root, err := auth.ParseKey(string(content[rootKeyFile]))
	if err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", filepath.Join(dir, rootKeyFile), err)
	}
	authority, err := auth.ParseAuthority(content[CAFile], content[caKeyFile])
	if err != nil {
		return Credentials{}, fmt.Errorf("%s and %s: %w", filepath.Join(dir, CAFile), caKeyFile, err)
	}
	return Credentials{Root: root, Authority: authority}, nil
}

// Files returns the content of a credentials directory.
func (c Credentials) Files() (Files, error) {
	caKey, err := c.Authority.KeyPEM()
	return Files{
		CAFile:      Public(c.Authority.CertificatePEM()),
		caKeyFile:   Secret(caKey),
		rootKeyFile: Secret([]byte(c.Root.Text() + "\n")),
	}, err
}

// AdminToken returns the owner's first token.
func (c Credentials) AdminToken(owner string) string {
	return c.Root.Sign(auth.Claims{Kind: auth.User, Subject: owner, ID: auth.FoundingAdminID, Admin: true})
}

// JoinToken returns the first token with which nodes join.
func (c Credentials) JoinToken() string {
	return c.Root.Sign(auth.Claims{Kind: auth.Join, ID: auth.FoundingJoinID})
}
