// Package hadoopconf reads Hadoop's configuration: the site files, their ${}
// references and the deprecated spellings of their keys.
package hadoopconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Keys that more than one package reads.
const (
	// DefaultFS is the storage that a path without a scheme is in.
	DefaultFS = "fs.defaultFS"
	// HDFSRoot is the directory or URL that stands in for hdfs:/// where there is no HDFS.
	HDFSRoot = "bobbin.hdfs.root"
)

// EnvHDFSRoot overrides [HDFSRoot].
const EnvHDFSRoot = "BOBBIN_HDFS_ROOT"

// Conf is a set of properties. It may be read, but not changed, concurrently.
type Conf struct {
	vars      []string
	values    map[string]string // by canonical key, not yet expanded
	final     map[string]bool
	overrides map[string]bool
}

// New returns a Conf without properties, for an environment of KEY=value entries.
func New(vars []string) *Conf {
	return &Conf{vars: vars, values: map[string]string{}, final: map[string]bool{}, overrides: map[string]bool{}}
}

// Load reads the site files in $HADOOP_CONF_DIR, or else in etc/hadoop under
// $HADOOP_HOME, or else in /etc/hadoop/conf. Any of them may be absent.
func Load(vars []string) (*Conf, error) {
	c := New(vars)
	dir := "/etc/hadoop/conf"
	if named := c.Getenv("HADOOP_CONF_DIR"); named != "" {
		if _, err := os.Stat(named); err != nil {
			return nil, fmt.Errorf("HADOOP_CONF_DIR: %v", err) //nolint:errorlint // not to be taken for a missing input
		}
		dir = named
	} else if home := cmp.Or(c.Getenv("HADOOP_HOME"), c.Getenv("HADOOP_PREFIX")); home != "" {
		dir = filepath.Join(home, "etc", "hadoop")
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml"} {
		file := filepath.Join(dir, name)
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := c.LoadFile(file); err != nil {
			return nil, err
		}
	}
	if root := c.Getenv(EnvHDFSRoot); root != "" {
		c.Set(HDFSRoot, root)
	}
	clear(c.overrides)
	return c, nil
}

// LoadFile adds the properties of a file, as -conf does, except those that an earlier file made final.
func (c *Conf) LoadFile(name string) error {
	properties, err := readFile(name, 0)
	if err != nil {
		return fmt.Errorf("read Hadoop configuration: %v", err) //nolint:errorlint // not to be taken for a missing input
	}
	for _, p := range properties {
		key := Canonical(p.name)
		if c.final[key] {
			continue
		}
		c.final[key] = p.final
		if p.hasValue {
			c.Set(key, p.value)
		}
	}
	return nil
}

// Set gives a key, in any of its spellings, a value.
func (c *Conf) Set(key, value string) {
	key = Canonical(key)
	c.values[key], c.overrides[key] = value, true
}

// Lookup returns a key's value, with its references expanded.
func (c *Conf) Lookup(key string) (string, bool) {
	value, ok := c.values[Canonical(key)]
	return c.expand(value), ok
}

// Get is Lookup, with "" for a key that is not set.
func (c *Conf) Get(key string) string {
	value, _ := c.Lookup(key)
	return value
}

// Trimmed is Get without the white space around the value, as Hadoop reads names and numbers.
func (c *Conf) Trimmed(key string) string { return strings.TrimSpace(c.Get(key)) }

// Bool reports whether a key is set to true.
func (c *Conf) Bool(key string) bool { return strings.EqualFold(c.Trimmed(key), "true") }

// List returns the items of a value that commas separate.
func (c *Conf) List(key string) []string {
	var items []string
	for item := range strings.SplitSeq(c.Get(key), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Keys returns the current spellings of the keys that are set, in order.
func (c *Conf) Keys() []string { return slices.Sorted(maps.Keys(c.values)) }

// All returns every property, expanded, under its current and its deprecated spellings.
// Some may be secrets; see [Secret].
func (c *Conf) All() map[string]string {
	all := make(map[string]string, len(c.values))
	for key, value := range c.values {
		all[key] = c.expand(value)
	}
	for old, current := range renamed() {
		if value, ok := all[current]; ok {
			all[old] = value
		}
	}
	return all
}

// Overrides returns, expanded, the properties that did not come from the site files.
func (c *Conf) Overrides() map[string]string {
	overrides := make(map[string]string, len(c.overrides))
	for key := range c.overrides {
		overrides[key] = c.Get(key)
	}
	return overrides
}

// Secret reports whether a key's value must stay out of logs, pages and a job's stored configuration.
func Secret(key string) bool {
	key = strings.ToLower(key)
	for _, ending := range []string{
		"secret", "password", "secret.key", "access.key", "session.token", "encryption.key",
		"accesskey", "accesskeyid", "accesskeysecret", "credential", "private.key",
	} {
		if strings.HasSuffix(key, ending) {
			return true
		}
	}
	return strings.HasPrefix(key, "fs.azure.account.key.")
}

// Getenv returns a variable of the Conf's environment.
func (c *Conf) Getenv(name string) string {
	value, _ := c.lookupEnv(name)
	return value
}

func (c *Conf) lookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(c.vars) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// User returns the name that Hadoop would know the caller by.
func (c *Conf) User() string {
	if name := c.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	return c.login()
}

func (c *Conf) login() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(c.Getenv("USER"), c.Getenv("LOGNAME"))
}
