package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/golang-jwt/jwt/v5"

	"github.com/bobbin/bobbin/api"
)

// Kind says who holds a token, and so what Claims.Subject is.
type Kind string

// The kinds of token.
const (
	User    Kind = "user"    // the user's name
	Join    Kind = "join"    // no subject
	Monitor Kind = "monitor" // no subject
	Node    Kind = "node"    // the node's name
	Manager Kind = "manager" // the manager's id
	Master  Kind = "master"  // an api.AttemptID
	Task    Kind = "task"    // an api.AppID
)

// The ids of the tokens that set-up writes before any manager runs.
const (
	FoundingAdminID   = "founding-admin"
	FoundingJoinID    = "founding-join"
	FoundingMonitorID = "founding-monitor"
)

// Claims is what a token says of its holder.
type Claims struct {
	Kind    Kind
	Subject string
	ID      string // names the token for revocation
	Admin   bool
	Expires time.Time // to the second; zero means never
}

type jwtClaims struct {
	jwt.RegisteredClaims
	Kind  Kind `json:"kind"`
	Admin bool `json:"admin,omitempty"`
}

func (c *jwtClaims) claims() Claims {
	claims := Claims{Kind: c.Kind, Subject: c.Subject, ID: c.ID, Admin: c.Admin}
	if c.ExpiresAt != nil {
		claims.Expires = c.ExpiresAt.Time
	}
	return claims
}

// Sign returns a token, which is a JWT. The same claims always give the same token.
func (k Key) Sign(claims Claims) string {
	body := jwtClaims{Kind: claims.Kind, Admin: claims.Admin}
	body.Subject, body.ID = claims.Subject, claims.ID
	if !claims.Expires.IsZero() {
		body.ExpiresAt = jwt.NewNumericDate(claims.Expires)
	}
	key := k.Derive("token")
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, body).SignedString(key[:])
	if err != nil {
		panic(err) // Neither the encoding nor an HMAC can fail.
	}
	return token
}

// Verify returns the claims of a token that k signed and that has not expired.
// Its errors have the code unauthenticated. The caller checks kind and revocation.
func (k Key) Verify(token string, now time.Time) (Claims, error) {
	if token == "" {
		return Claims{}, errNoToken()
	}
	var body jwtClaims
	key := k.Derive("token")
	_, err := jwt.ParseWithClaims(token, &body, func(*jwt.Token) (any, error) { return key[:], nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithTimeFunc(func() time.Time { return now }))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Claims{}, api.Errorf(connect.CodeUnauthenticated,
			"the token expired at %s; ask an administrator for a new one", body.ExpiresAt.UTC().Format(time.RFC3339))
	case err != nil:
		return Claims{}, api.Errorf(connect.CodeUnauthenticated, "the token was not issued by this cluster")
	}
	return body.claims(), nil
}

// Peek returns what a token claims, unverified.
func Peek(token string) (Claims, error) {
	if token == "" {
		return Claims{}, errNoToken()
	}
	var body jwtClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &body); err != nil {
		return Claims{}, api.Errorf(connect.CodeUnauthenticated, "the credential is not a Bobbin token")
	}
	return body.claims(), nil
}

func errNoToken() error {
	return api.Errorf(connect.CodeUnauthenticated, `this call needs a token, as "Authorization: Bearer TOKEN"`)
}

// Require fails with permission_denied unless the claims are of the given kind.
func (c Claims) Require(kind Kind) error {
	if c.Kind != kind {
		return api.Errorf(connect.CodePermissionDenied, "this call needs a %s token, not a %s token", kind, c.Kind)
	}
	return nil
}

// Digest returns what a ticket carries in place of a token.
func Digest(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Matches reports, in constant time, whether digest is the token's.
func Matches(token string, digest []byte) bool {
	return subtle.ConstantTimeCompare(Digest(token), digest) == 1
}

// Bearer returns a request's token, or "".
func Bearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// SetBearer puts a token into a request's header.
func SetBearer(header http.Header, token string) { header.Set("Authorization", "Bearer "+token) }
