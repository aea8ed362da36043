package client

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/tomlfile"
)

const (
	// EnvCluster names a client configuration file, or a directory that holds one.
	EnvCluster = "BOBBIN_CLUSTER"
	// FileName is the name of that file in a directory.
	FileName = "client.toml"
)

// ErrNoCluster means that no cluster was named and no default file exists.
var ErrNoCluster = errors.New("no cluster is configured: pass --cluster or set " + EnvCluster +
	", or start one with `bobbin cluster up --dir DIR`")

// Config says where a cluster is and who calls it.
type Config struct {
	Managers []string // URLs; any one that is alive will do
	CA       []byte   // PEM; needed for https
	Token    string
}

// File is the content of a client configuration file.
type File struct {
	Version   int      `toml:"version"`
	Managers  []string `toml:"managers"`
	CAFile    string   `toml:"ca_file,omitempty"`
	TokenFile string   `toml:"token_file"`
}

// Load reads the configuration that path names, or else $BOBBIN_CLUSTER,
// ~/.config/bobbin or /etc/bobbin. It returns ErrNoCluster if there is none.
func Load(path string) (Config, error) {
	path, err := Locate(path)
	if err != nil {
		return Config{}, err
	}
	var file File
	if err := tomlfile.Read(path, &file); err != nil {
		return Config{}, fmt.Errorf("read the cluster's configuration: %w", err)
	}
	if file.TokenFile == "" {
		return Config{}, fmt.Errorf("%s: token_file is missing", path)
	}
	// One file in /etc then serves every user, each with a token of their own.
	if rest, ok := strings.CutPrefix(file.TokenFile, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return Config{}, fmt.Errorf("%s: token_file: %w", path, err)
		}
		file.TokenFile = filepath.Join(home, rest)
	}
	if err := tomlfile.Resolve(path, &file.CAFile, &file.TokenFile); err != nil {
		return Config{}, err
	}
	config, err := ReadConfig(file.Managers, file.CAFile, file.TokenFile)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Locate returns the file that Load would read.
func Locate(path string) (string, error) {
	if path == "" {
		path = os.Getenv(EnvCluster)
	}
	if path != "" {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, FileName)
		}
		return path, nil
	}
	dirs := []string{"/etc/bobbin"}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append([]string{filepath.Join(home, ".config", "bobbin")}, dirs...)
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, FileName)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, nil
		}
	}
	return "", ErrNoCluster
}

// ReadConfig checks the managers' URLs and reads the files that are named.
func ReadConfig(managers []string, caFile, tokenFile string) (Config, error) {
	config := Config{Managers: managers}
	if len(managers) == 0 {
		return Config{}, errors.New("managers is empty")
	}
	for _, manager := range managers {
		parsed, err := ParseURL(manager)
		if err != nil {
			return Config{}, fmt.Errorf("managers: %w", err)
		}
		if parsed.Scheme == "https" && caFile == "" {
			return Config{}, fmt.Errorf("ca_file is needed to trust %s", manager)
		}
	}
	var err error
	if caFile != "" {
		if config.CA, err = tomlfile.ReadText(caFile); err != nil {
			return Config{}, fmt.Errorf("read the CA: %w", err)
		}
	}
	if tokenFile != "" {
		token, err := tomlfile.ReadText(tokenFile)
		if err != nil {
			return Config{}, fmt.Errorf("read the token: %w", err)
		}
		config.Token = strings.TrimSpace(string(token))
		if config.Token == "" || strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return Config{}, fmt.Errorf("%s must hold one token and nothing else", tokenFile)
		}
	}
	return config, nil
}

// ContainerConfig returns the configuration of the cluster that runs this container, without a token.
func ContainerConfig(getenv func(string) string) (Config, error) {
	if getenv(api.EnvManagers) == "" {
		return Config{}, fmt.Errorf("not running in a Bobbin container: %s is not set", api.EnvManagers)
	}
	return ReadConfig(strings.Split(getenv(api.EnvManagers), ","), getenv(api.EnvCAFile), "")
}

// ParseURL checks a daemon's URL. Plain HTTP is for loopback only, since tokens travel with every call.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.Port() == "" ||
		parsed.Path != "" || parsed.RawQuery != "" || parsed.User != nil {
		return nil, fmt.Errorf("%q is not a URL of the form https://HOST:PORT", text)
	}
	if parsed.Scheme == "http" && !auth.IsLoopback(parsed.Hostname()) {
		return nil, fmt.Errorf("%s is not on loopback, so it must use https", text)
	}
	return parsed, nil
}
