package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gopkg.in/ini.v1"
)

// profile is one profile of the AWS command line's two files.
type profile struct {
	name   string
	values map[string]string
	files  map[string]string // where each value was found
}

func (p profile) get(key string) string { return p.values[key] }

// loadProfile reads the named profile, which must exist, or the default one, which need not.
func (s settings) loadProfile(name string) (profile, error) {
	p := profile{name: cmp.Or(name, "default"), values: map[string]string{}, files: map[string]string{}}
	for _, source := range []struct {
		variable, base string
		sections       []string
	}{
		{"AWS_CONFIG_FILE", "config", []string{p.name, "profile " + p.name}},
		{"AWS_SHARED_CREDENTIALS_FILE", "credentials", []string{p.name}},
	} {
		file := s.env(source.variable)
		if home := s.env("HOME"); file == "" && home != "" {
			file = filepath.Join(home, ".aws", source.base)
		}
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return p, err
		}
		parsed, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true, InsensitiveKeys: true}, data)
		if err != nil { // its text would quote the line, which may be a key
			return p, fmt.Errorf("%s has a line that is neither [profile] nor name = value", file)
		}
		for _, section := range source.sections {
			for _, key := range parsed.Section(section).Keys() {
				p.values[key.Name()], p.files[key.Name()] = key.Value(), file
			}
		}
	}
	if name != "" && name != "default" && len(p.values) == 0 {
		return p, fmt.Errorf("the AWS profile %q is in neither the config nor the credentials file", name)
	}
	return p, nil
}
