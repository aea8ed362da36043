package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

const (
	// metadataTimeout is short, since off EC2 the address never answers.
	metadataTimeout = 3 * time.Second
	renewEarly      = 2 * time.Minute
	maxRoleChain    = 8
	roleSessionName = "bobbin"
)

// Keys sign requests. Without an ID, requests go unsigned.
type Keys struct {
	ID      string    `json:"id,omitempty"`
	Secret  string    `json:"secret,omitempty"`
	Token   string    `json:"token,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Metadata is the instance metadata service that issued the keys. Each machine renews them from its own.
	Metadata string `json:"metadata,omitempty"`
}

// keys walks the chain of places that may hold credentials. The first that is set up decides.
func (s settings) keys(ctx context.Context, cfg Config) (Keys, error) {
	provider := s.s3a("aws.credentials.provider")
	switch {
	case strings.HasSuffix(provider, "AnonymousAWSCredentialsProvider") && !strings.Contains(provider, ","),
		strings.EqualFold(s.env("AWS_NO_SIGN_REQUEST"), "true"):
		return Keys{}, nil
	case strings.Contains(provider, "AssumedRoleCredentialProvider"):
		return Keys{}, errors.New("fs.s3a.assumed.role.arn is not read; put role_arn in an AWS profile")
	}
	if keys, err := staticKeys(s.s3a, "fs.s3a.", "access.key", "secret.key", "session.token"); keys.ID != "" || err != nil {
		return keys, err
	}
	if keys, err := s.environmentKeys(); keys.ID != "" || err != nil {
		return keys, err
	}
	if keys, err := s.profileKeys(ctx, cfg, s.profile, 0); keys.ID != "" || err != nil {
		return keys, err
	}
	return s.machineKeys(ctx, cfg)
}

func (s settings) environmentKeys() (Keys, error) {
	get := func(name string) string { return s.env("AWS_" + name) }
	return staticKeys(get, "AWS_", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
}

func staticKeys(get func(string) string, prefix, id, secret, token string) (Keys, error) {
	keys := Keys{ID: get(id), Secret: get(secret), Token: get(token)}
	if (keys.ID == "") != (keys.Secret == "") {
		return Keys{}, fmt.Errorf("only one of %s%s and %s%s is set", prefix, id, prefix, secret)
	}
	return keys, nil
}

func (s settings) profileKeys(ctx context.Context, cfg Config, p profile, depth int) (Keys, error) {
	static, err := staticKeys(p.get, "", "aws_access_key_id", "aws_secret_access_key", "aws_session_token")
	switch {
	case err != nil:
		return Keys{}, fmt.Errorf("profile %s: %w", p.name, err)
	case static.ID != "" && (depth > 0 || p.get("role_arn") == ""):
		return static, nil
	case p.get("web_identity_token_file") != "":
		return s.webIdentity(ctx, cfg, p.get("web_identity_token_file"), p.get("role_arn"))
	case p.get("role_arn") != "":
		return s.assumeRole(ctx, cfg, p, depth)
	}
	if file := cmp.Or(p.files["credential_process"], p.files["sso_role_name"]); file != "" {
		return s.fetch(ctx, cfg, &credentials.FileAWSCredentials{Filename: file, Profile: p.name})
	}
	return Keys{}, nil
}

func (s settings) assumeRole(ctx context.Context, cfg Config, p profile, depth int) (source Keys, err error) {
	switch name := p.get("source_profile"); {
	case p.get("mfa_serial") != "":
		err = errors.New(`it needs an MFA code; export its keys with "aws configure export-credentials"`)
	case depth == maxRoleChain:
		err = errors.New("source_profile leads in a circle")
	case name != "":
		var from profile
		if from, err = s.loadProfile(name); err == nil {
			source, err = s.profileKeys(ctx, cfg, from, depth+1)
		}
	case p.get("credential_source") != "":
		source, err = s.machineKeys(ctx, cfg)
	}
	if err == nil && source.ID == "" {
		err = errors.New("it has a role_arn, but no keys to assume the role with")
	}
	if err != nil {
		return Keys{}, fmt.Errorf("profile %s: %w", p.name, err)
	}
	seconds, _ := strconv.Atoi(p.get("duration_seconds")) // the service's default otherwise
	return s.fetch(ctx, cfg, &credentials.STSAssumeRole{STSEndpoint: s.stsEndpoint(cfg), Options: credentials.STSAssumeRoleOptions{
		AccessKey: source.ID, SecretKey: source.Secret, SessionToken: source.Token, Location: cmp.Or(cfg.Region, defaultRegion),
		RoleARN: p.get("role_arn"), RoleSessionName: cmp.Or(p.get("role_session_name"), roleSessionName),
		ExternalID: p.get("external_id"), DurationSeconds: seconds,
	}})
}

func (s settings) stsEndpoint(cfg Config) string {
	return cmp.Or(s.env("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"), "https://"+awsHost("sts", cfg.Region))
}

func (s settings) webIdentity(ctx context.Context, cfg Config, tokenFile, role string) (Keys, error) {
	return s.fetch(ctx, cfg, &credentials.STSWebIdentity{
		STSEndpoint: s.stsEndpoint(cfg), RoleARN: role,
		GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
			token, err := os.ReadFile(tokenFile)
			return &credentials.WebIdentityToken{Token: strings.TrimSpace(string(token))}, err
		},
	})
}

// machineKeys asks the platform that the client runs on.
func (s settings) machineKeys(ctx context.Context, cfg Config) (Keys, error) {
	if tokenFile := s.env("AWS_WEB_IDENTITY_TOKEN_FILE"); tokenFile != "" {
		return s.webIdentity(ctx, cfg, tokenFile, s.env("AWS_ROLE_ARN"))
	}
	container := &credentials.IAM{Client: direct()} // it reads the container's authorization token from the process itself
	container.Container.CredentialsRelativeURI = s.env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
	container.Container.CredentialsFullURI = s.env("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	if container.Container.CredentialsRelativeURI+container.Container.CredentialsFullURI != "" {
		return retrieve(ctx, container, nil)
	}
	const none = "none in fs.s3a.access.key, AWS_ACCESS_KEY_ID or the AWS profile"
	if strings.EqualFold(s.env("AWS_EC2_METADATA_DISABLED"), "true") {
		return Keys{}, errors.New(none + ", and AWS_EC2_METADATA_DISABLED is set")
	}
	service := cmp.Or(s.env("AWS_EC2_METADATA_SERVICE_ENDPOINT"), s.profile.get("ec2_metadata_service_endpoint"), credentials.DefaultIAMRoleEndpoint)
	keys, err := instanceKeys(ctx, strings.TrimSuffix(service, "/"))
	if err != nil {
		return Keys{}, fmt.Errorf("%s, and none from the instance metadata service: %w", none, err)
	}
	return keys, nil
}

func instanceKeys(ctx context.Context, service string) (Keys, error) {
	keys, err := retrieve(ctx, &credentials.IAM{Endpoint: service, Client: direct()}, nil)
	keys.Metadata = service
	return keys, err
}

// direct returns a client for the machine's own services, which no proxy could reach.
func direct() *http.Client {
	return &http.Client{Timeout: metadataTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
}

// fetch asks a provider that may call a remote service.
func (s settings) fetch(ctx context.Context, cfg Config, provider credentials.Provider) (Keys, error) {
	transport, err := cfg.transport()
	if err != nil {
		return Keys{}, err
	}
	defer transport.CloseIdleConnections()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return s.proxyFor(r.URL) }
	return retrieve(ctx, provider, &http.Client{Transport: transport, Timeout: driver.StallTimeout})
}

func retrieve(ctx context.Context, provider credentials.Provider, client *http.Client) (Keys, error) {
	value, err := provider.RetrieveWithCredContext(&credentials.CredContext{Client: client, Context: ctx})
	return Keys{ID: value.AccessKeyID, Secret: value.SecretAccessKey, Token: value.SessionToken, Expires: value.Expiration}, err
}

// keyProvider hands Keys to the S3 client, which serializes the calls.
type keyProvider struct{ keys Keys }

func (p *keyProvider) IsExpired() bool {
	return !p.keys.Expires.IsZero() && time.Until(p.keys.Expires) < renewEarly
}

func (p *keyProvider) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

func (p *keyProvider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	if p.keys.ID == "" {
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
	}
	if p.IsExpired() {
		err := errors.New("submit the job with keys that outlast it")
		if p.keys.Metadata != "" {
			var fresh Keys
			if fresh, err = instanceKeys(context.Background(), p.keys.Metadata); err == nil {
				p.keys = fresh
			}
		}
		if err != nil && time.Now().After(p.keys.Expires) {
			return credentials.Value{}, fmt.Errorf("the S3 credentials expired at %s: %w", p.keys.Expires.Format(time.RFC3339), err)
		}
	}
	return credentials.Value{
		AccessKeyID: p.keys.ID, SecretAccessKey: p.keys.Secret, SessionToken: p.keys.Token, SignerType: credentials.SignatureV4,
	}, nil
}
