package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
	"github.com/bobbin/bobbin/internal/storage/driver"
	"github.com/bobbin/bobbin/internal/storage/file"
	"github.com/bobbin/bobbin/internal/storage/hdfs"
	"github.com/bobbin/bobbin/internal/storage/s3"
)

// EnvAccess is the variable through which a Store takes the secret of [Store.Export].
const EnvAccess = "BOBBIN_STORAGE"

// Env is where a Store finds its settings.
type Env struct {
	// Dir is the working directory, for relative paths.
	Dir string
	// Vars is the environment, as KEY=value. The last of a key wins.
	Vars []string
	// Properties are Hadoop settings that override the site files.
	Properties map[string]string
	// Hadoop makes paths without a scheme follow fs.defaultFS.
	Hadoop bool
}

func (e Env) get(name string) string { return hadoopconf.New(e.Vars).Getenv(name) }

// Store opens all kinds of storage, each at its first use. It is safe for concurrent use.
type Store struct {
	env     Env
	conf    func() (*hadoopconf.Conf, error)
	shipped func() (access, error)
	// wrapCommits lets tests fail the steps of a commit.
	wrapCommits func(driver.FS) driver.FS

	mu       sync.Mutex
	buckets  map[string]*s3.Bucket
	unusable map[string]error // by bucket
	clusters map[string]*hdfs.FS
}

// New returns a Store. It reads nothing yet.
func New(env Env) *Store {
	return &Store{
		env:      env,
		conf:     sync.OnceValues(env.loadConf),
		shipped:  sync.OnceValues(env.loadAccess),
		buckets:  map[string]*s3.Bucket{},
		unusable: map[string]error{},
		clusters: map[string]*hdfs.FS{},
	}
}

func (e Env) loadConf() (*hadoopconf.Conf, error) {
	conf, err := hadoopconf.Load(e.Vars)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(e.Properties)) {
		conf.Set(key, e.Properties[key])
	}
	return conf, nil
}

// Close ends the Store's connections.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var failures []error
	for _, bucket := range s.buckets {
		failures = append(failures, bucket.Close())
	}
	for _, cluster := range s.clusters {
		failures = append(failures, cluster.Close())
	}
	return errors.Join(failures...)
}

// access is the secret that Export makes, by the hosts of URLs.
type access struct {
	Version int                    `json:"version"`
	S3      map[string]s3.Config   `json:"s3,omitempty"`
	HDFS    map[string]hdfs.Config `json:"hdfs,omitempty"`
}

const accessVersion = 1

func (e Env) loadAccess() (a access, err error) {
	text := e.get(EnvAccess)
	if text == "" {
		return a, nil
	}
	err = json.Unmarshal([]byte(text), &a)
	switch {
	case a.Version > accessVersion:
		return a, fmt.Errorf("%s has version %d, and this Bobbin reads up to %d", EnvAccess, a.Version, accessVersion)
	case err != nil: // its text may quote a key
		return a, fmt.Errorf("%s is damaged", EnvAccess)
	}
	return a, nil
}

// Export returns what another machine needs to open these URLs, and all others
// that the Store has used, or "" if it needs nothing. It may hold credentials,
// and must travel as a secret.
func (s *Store) Export(ctx context.Context, urls ...URL) (string, error) {
	for _, u := range urls {
		if _, err := s.backend(ctx, u); err != nil {
			return "", failure("open", u, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.buckets)+len(s.clusters) == 0 {
		return "", nil
	}
	a := access{Version: accessVersion, S3: map[string]s3.Config{}, HDFS: map[string]hdfs.Config{}}
	for name, bucket := range s.buckets {
		a.S3[name] = bucket.Config()
	}
	for host, cluster := range s.clusters {
		a.HDFS[host] = cluster.Config()
	}
	text, err := json.Marshal(a)
	return string(text), err
}

func (s *Store) backend(ctx context.Context, u URL) (driver.FS, error) {
	if u.Scheme == SchemeFile {
		return file.FS{}, nil
	}
	shipped, err := s.shipped()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch u.Scheme {
	case SchemeS3, SchemeS3A:
		return s.bucket(ctx, u.Host, shipped.S3)
	case SchemeHDFS:
		return s.cluster(u.Host, shipped.HDFS)
	}
	return nil, fmt.Errorf("there is no storage for the scheme %q", u.Scheme)
}

func (s *Store) bucket(ctx context.Context, name string, shipped map[string]s3.Config) (driver.FS, error) {
	if bucket, ok := s.buckets[name]; ok {
		return bucket, nil
	}
	cfg, ok := shipped[name]
	if !ok && len(shipped) > 0 {
		// A task that reaches for another bucket means the submitter's server and keys, not the node's.
		cfg = shipped[slices.Min(slices.Collect(maps.Keys(shipped)))]
	} else if !ok {
		var err error
		if cfg, err = s.configureBucket(ctx, name); err != nil {
			return nil, err
		}
	}
	bucket, err := s3.Open(cfg, name, s.env.get("TMPDIR"))
	if err != nil {
		return nil, err
	}
	s.buckets[name] = bucket
	return bucket, nil
}

// configureBucket remembers a failure, or each of a job's inputs would wait for the same time-out.
func (s *Store) configureBucket(ctx context.Context, name string) (s3.Config, error) {
	conf, err := s.conf()
	if err := cmp.Or(err, s.unusable[name]); err != nil {
		return s3.Config{}, err
	}
	cfg, err := s3.Configure(ctx, conf, name)
	if ctx.Err() == nil {
		s.unusable[name] = err
	}
	return cfg, err
}

func (s *Store) cluster(host string, shipped map[string]hdfs.Config) (driver.FS, error) {
	if cluster, ok := s.clusters[host]; ok {
		return cluster, nil
	}
	cfg, ok := shipped[host]
	if !ok {
		conf, err := s.conf()
		if err != nil {
			return nil, err
		}
		if cfg, err = hdfs.Configure(conf, host); err != nil {
			return nil, err
		}
	}
	s.clusters[host] = hdfs.Open(cfg)
	return s.clusters[host], nil
}
