package storage

import (
	"fmt"
	"net/url"
	"path"
	"strings"
)

// The schemes of a resolved [URL].
const (
	SchemeFile = "file"
	SchemeS3   = "s3"
	SchemeS3A  = "s3a"
	SchemeHDFS = "hdfs"
)

// URL names a file or a directory, and means the same on every machine.
type URL struct {
	Scheme string
	Host   string // a bucket, a NameNode or a name service; empty for files
	Path   string // clean, absolute and literal: as in Hadoop, "%20" is three characters
}

// Local returns the URL of an absolute path on a mounted file system.
func Local(absolute string) URL { return URL{Scheme: SchemeFile, Path: path.Clean(absolute)} }

// String returns the URL as a user would type it: a plain path for a file.
func (u URL) String() string {
	if u.Scheme == SchemeFile || u == (URL{}) {
		return u.Path
	}
	return u.Qualified()
}

// Qualified returns the URL with its scheme, as Hadoop prints it.
func (u URL) Qualified() string {
	if u.Scheme == SchemeFile {
		return "file:" + u.Path
	}
	return u.Scheme + "://" + u.Host + u.Path
}

// Join returns the URL of a path relative to u.
func (u URL) Join(relative string) URL {
	u.Path = path.Join(u.Path, relative)
	return u
}

// Dir returns the URL of u's parent.
func (u URL) Dir() URL { return u.Join("..") }

// Base returns the last element of u's path.
func (u URL) Base() string { return path.Base(u.Path) }

// SameStorage reports whether two URLs are in one file system or bucket.
func (u URL) SameStorage(other URL) bool {
	return u.Host == other.Host && (u.Scheme == SchemeHDFS) == (other.Scheme == SchemeHDFS)
}

// MarshalText escapes the path, so that a name that is not UTF-8 survives JSON
// and protobuf. Only UnmarshalText reads the result; [Store.Resolve] does not.
func (u URL) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()), nil
}

// UnmarshalText is the inverse of MarshalText.
func (u *URL) UnmarshalText(text []byte) error {
	parsed, err := url.Parse(string(text))
	if err != nil {
		return fmt.Errorf("stored URL: %w", err)
	}
	*u = URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	return nil
}

// Root returns the part of a user's text that comes before its path, such as "hdfs://" or "s3://bucket".
func Root(text string) string {
	if scheme, host, _ := splitURL(text); scheme != "" {
		return scheme + "://" + host
	}
	return ""
}

// splitURL takes a user's text apart. A colon makes a scheme only before a
// slash, so that "10:30.log" is a file's name.
func splitURL(text string) (scheme, host, rest string) {
	scheme, rest, found := strings.Cut(text, ":/")
	if !found || !isScheme(scheme) {
		return "", "", text
	}
	scheme = strings.ToLower(scheme)
	if afterSlashes, ok := strings.CutPrefix(rest, "/"); ok {
		host, rest, _ = strings.Cut(afterSlashes, "/")
	}
	return scheme, host, "/" + rest
}

func isScheme(s string) bool {
	for i, c := range s {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789+-.", c)) {
			return false
		}
	}
	return s != ""
}
