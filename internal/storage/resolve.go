package storage

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// Resolve turns a path or URL that a user typed into a URL. It reaches no server.
func (s *Store) Resolve(text string) (URL, error) {
	base, rest, err := s.anchor(text)
	return base.Join(rest), err
}

// anchor splits text into the directory that it is relative to, and the path that the user typed.
func (s *Store) anchor(text string) (base URL, rest string, err error) {
	if text == "" {
		return URL{}, "", errors.New("a path is empty")
	}
	scheme, host, rest := splitURL(text)
	if strings.Contains(host, "@") {
		return URL{}, "", fmt.Errorf("a %s URL holds a user or a password; credentials belong in the environment", scheme)
	}
	switch scheme {
	case "":
		if path.IsAbs(rest) {
			return Local("/"), rest, nil
		}
		if !path.IsAbs(s.env.Dir) {
			return URL{}, "", fmt.Errorf("%s is a relative path, and there is no working directory", text)
		}
		return Local(s.env.Dir), rest, nil
	case SchemeFile:
		if host != "" && host != "localhost" {
			return URL{}, "", fmt.Errorf("%s names the host %q; a local path is written file:///%s%s", text, host, host, rest)
		}
		return Local("/"), rest, nil
	}
	return URL{}, "", fmt.Errorf("%s: Bobbin has no storage for the scheme %q", text, scheme)
}
