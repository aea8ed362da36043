package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/encrypt"
	"golang.org/x/net/http/httpproxy"

	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
	"github.com/bobbin/bobbin/internal/storage/driver"
)

// Config is all that opens a bucket, on any machine. It holds secrets.
type Config struct {
	Endpoint   string `json:"endpoint"` // a URL
	Region     string `json:"region,omitempty"`
	PathStyle  bool   `json:"path_style,omitempty"`
	CA         []byte `json:"ca,omitempty"` // PEM; the system's roots if empty
	Proxy      string `json:"proxy,omitempty"`
	Encryption string `json:"encryption,omitempty"` // AES256 or SSE-KMS
	KMSKey     string `json:"kms_key,omitempty"`
	Keys       Keys   `json:"keys"`
}

// settings looks things up for one bucket.
type settings struct {
	conf    *hadoopconf.Conf
	bucket  string
	profile profile
}

// s3a returns the property fs.s3a.NAME, or its override for the bucket.
func (s settings) s3a(name string) string {
	return cmp.Or(s.conf.Trimmed("fs.s3a.bucket."+s.bucket+"."+name), s.conf.Trimmed("fs.s3a."+name))
}

func (s settings) env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(s.conf.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// Configure finds a bucket's settings in Hadoop's properties, the environment
// and the AWS profile, in that order, and fetches its credentials.
func Configure(ctx context.Context, conf *hadoopconf.Conf, bucket string) (Config, error) {
	s := settings{conf: conf, bucket: bucket}
	var err error
	if s.profile, err = s.loadProfile(s.env("AWS_PROFILE", "AWS_DEFAULT_PROFILE")); err != nil {
		return Config{}, err
	}
	cfg := Config{
		Region:     cmp.Or(s.s3a("endpoint.region"), s.env("AWS_REGION", "AWS_DEFAULT_REGION"), s.profile.get("region")),
		PathStyle:  strings.EqualFold(s.s3a("path.style.access"), "true"),
		Encryption: cmp.Or(s.s3a("encryption.algorithm"), s.s3a("server-side-encryption-algorithm")),
		KMSKey:     cmp.Or(s.s3a("encryption.key"), s.s3a("server-side-encryption.key")),
	}
	endpoint, err := s.endpoint(cfg.Region)
	if err != nil {
		return Config{}, err
	}
	cfg.Endpoint = endpoint.String()
	if proxy, err := s.proxyFor(endpoint); err != nil {
		return Config{}, err
	} else if proxy != nil {
		cfg.Proxy = proxy.String()
	}
	if bundle := cmp.Or(s.env("AWS_CA_BUNDLE"), s.profile.get("ca_bundle")); bundle != "" {
		if cfg.CA, err = os.ReadFile(bundle); err != nil {
			return Config{}, fmt.Errorf("read the CA bundle: %v", err) //nolint:errorlint // not to be taken for a missing input
		}
	}
	if _, err := cfg.serverSideEncryption(); err != nil {
		return Config{}, err
	}
	if cfg.Keys, err = s.keys(ctx, cfg); err != nil {
		return Config{}, fmt.Errorf("find S3 credentials: %v", err) //nolint:errorlint // not to be taken for a missing input
	}
	if len(cfg.CA) > maxBundleBytes {
		cfg.CA, err = cfg.rootsInUse(ctx)
	}
	return cfg, err
}

// maxBundleBytes keeps a Config small enough for an environment variable, which a system's whole bundle is not.
const maxBundleBytes = 8 << 10

// rootsInUse returns those certificates of the CA bundle that vouch for the endpoint.
func (c Config) rootsInUse(ctx context.Context) (roots []byte, err error) {
	if !strings.HasPrefix(c.Endpoint, "https:") {
		return nil, nil
	}
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, c.Endpoint, nil)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", c.Endpoint, err)
	}
	for _, chain := range response.TLS.VerifiedChains {
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: chain[len(chain)-1].Raw})...)
	}
	return roots, response.Body.Close()
}

func (s settings) endpoint(region string) (*url.URL, error) {
	text := cmp.Or(s.s3a("endpoint"), s.env("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), s.profile.get("endpoint_url"), awsHost("s3", region))
	if !strings.Contains(text, "://") {
		scheme := "https://"
		if strings.EqualFold(s.s3a("connection.ssl.enabled"), "false") {
			scheme = "http://"
		}
		text = scheme + text
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Host == "" || u.User != nil || u.Path != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the S3 endpoint must be like https://host:port, without a path or a password")
	}
	return u, nil
}

func awsHost(service, region string) string {
	switch {
	case region == "":
		return service + ".amazonaws.com"
	case strings.HasPrefix(region, "cn-"):
		return service + "." + region + ".amazonaws.com.cn"
	}
	return service + "." + region + ".amazonaws.com"
}

func (s settings) proxyFor(target *url.URL) (*url.URL, error) {
	proxies := httpproxy.Config{
		HTTPProxy: s.env("HTTP_PROXY", "http_proxy"), HTTPSProxy: s.env("HTTPS_PROXY", "https_proxy"), NoProxy: s.env("NO_PROXY", "no_proxy"),
	}
	return proxies.ProxyFunc()(target)
}

// serverSideEncryption refuses what it cannot do, rather than write data in the clear.
func (c Config) serverSideEncryption() (encrypt.ServerSide, error) {
	switch c.Encryption {
	case "":
		return nil, nil
	case "AES256":
		return encrypt.NewSSE(), nil
	case "SSE-KMS":
		return encrypt.NewSSEKMS(c.KMSKey, nil)
	}
	return nil, fmt.Errorf("fs.s3a.encryption.algorithm is %s; Bobbin can do AES256 and SSE-KMS", c.Encryption)
}

func (c Config) transport() (*http.Transport, error) {
	t := &http.Transport{
		DialContext: driver.Dial, MaxIdleConnsPerHost: 16, IdleConnTimeout: 15 * time.Second,
		DisableCompression: true, // or a .gz object could arrive unpacked
	}
	if c.Proxy != "" {
		proxy, err := url.Parse(c.Proxy)
		if err != nil {
			return nil, errors.New("the proxy is not a URL")
		}
		t.Proxy = http.ProxyURL(proxy)
	}
	if len(c.CA) > 0 {
		t.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !t.TLSClientConfig.RootCAs.AppendCertsFromPEM(c.CA) {
			return nil, errors.New("the CA bundle holds no PEM certificate")
		}
	}
	return t, nil
}
