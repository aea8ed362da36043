package storage

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/internal/hadoop/hadoopconf"
)

// Resolve turns a path or URL that a user typed into a URL. It reaches no server.
func (s *Store) Resolve(text string) (URL, error) {
	base, rest, err := s.anchor(text)
	if err != nil {
		return URL{}, err
	}
	return base.Join(rest), nil
}

// anchor splits text into the directory that it is relative to, and the path that the user typed.
func (s *Store) anchor(text string) (base URL, rest string, err error) {
	if text == "" {
		return URL{}, "", errors.New("a path is empty")
	}
	scheme, host, rest := splitURL(text)
	if scheme == "" && s.env.Hadoop {
		conf, err := s.conf()
		if err != nil {
			return URL{}, "", err
		}
		if scheme, host = defaultFS(conf); scheme != SchemeFile && !path.IsAbs(rest) {
			rest = "/user/" + conf.User() + "/" + rest
		}
	}
	if scheme == SchemeHDFS && host == "" {
		base, err = s.defaultHDFS()
	} else {
		base, err = rootOf(scheme, host)
	}
	switch {
	case err != nil:
		return URL{}, "", err
	case path.IsAbs(rest) && (scheme == "" || scheme == SchemeFile):
		base, rest = leaveLinks(base, rest)
		return base, path.Clean(rest), nil
	case path.IsAbs(rest):
		return base, path.Clean(rest), nil // ".." ends at the root, also where a directory stands in for it
	case !path.IsAbs(s.env.Dir):
		return URL{}, "", fmt.Errorf("%s is a relative path, and there is no working directory", text)
	}
	base, rest = leaveLinks(Local(s.env.Dir), rest)
	return base, rest, nil
}

// leaveLinks anchors a local path past any ".." that follows a symbolic link.
func leaveLinks(base URL, rest string) (URL, string) {
	dir, rest := localpath.Anchor(base.Path, rest)
	return Local(dir), rest
}

func defaultFS(conf *hadoopconf.Conf) (scheme, host string) {
	value := conf.Trimmed(hadoopconf.DefaultFS)
	if scheme, host, _ = splitURL(value); scheme == "" && value != "" && value != "local" {
		return SchemeHDFS, value // Hadoop 1 had host:port here
	}
	return cmp.Or(scheme, SchemeFile), host
}

func rootOf(scheme, host string) (URL, error) {
	if strings.Contains(host, "@") || (strings.HasPrefix(scheme, SchemeS3) && strings.Contains(host, ":")) { // a secret key may hold a slash
		return URL{}, fmt.Errorf("a %s URL holds a user or a password; credentials belong in the environment", scheme)
	}
	switch scheme {
	case "", SchemeFile:
		if host != "" && host != "localhost" {
			return URL{}, fmt.Errorf("file://%s names a host; a local path is written file:///%s", host, host)
		}
		return Local("/"), nil
	case "s3n":
		scheme = SchemeS3A
	case SchemeS3, SchemeS3A, SchemeHDFS:
	default:
		return URL{}, fmt.Errorf("there is no storage for %s:// URLs; Bobbin has plain paths and the schemes file, s3, s3a and hdfs", scheme)
	}
	if host == "" {
		return URL{}, fmt.Errorf("a URL lacks its bucket or host, as in %s://name/path", scheme)
	}
	return URL{Scheme: scheme, Host: host, Path: "/"}, nil
}

// defaultHDFS returns what hdfs:/// stands for.
func (s *Store) defaultHDFS() (URL, error) {
	conf, err := s.conf()
	if err != nil {
		return URL{}, err
	}
	if scheme, host := defaultFS(conf); scheme == SchemeHDFS && host != "" {
		return rootOf(scheme, host)
	}
	root := conf.Trimmed(hadoopconf.HDFSRoot)
	if root == "" {
		return URL{}, fmt.Errorf("hdfs:/// names no NameNode: set %s in $HADOOP_CONF_DIR/core-site.xml, or %s to a directory that stands in for HDFS",
			hadoopconf.DefaultFS, hadoopconf.EnvHDFSRoot)
	}
	scheme, host, dir := splitURL(root)
	base, err := rootOf(scheme, host)
	if err == nil && !path.IsAbs(dir) {
		err = fmt.Errorf("%s is not an absolute path", root)
	}
	if err != nil {
		return URL{}, fmt.Errorf("%s: %w", hadoopconf.HDFSRoot, err)
	}
	return base.Join(dir), nil
}
