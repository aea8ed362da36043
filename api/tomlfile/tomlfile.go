// Package tomlfile reads Bobbin's configuration files: strict TOML with a format version.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/localpath"
)

// Version is the newest format of configuration files that this release reads.
const Version = 1

// Read decodes the file over the defaults in into, whose struct needs a
// `version` field. An unknown key is an error that names its line.
func Read[T any](path string, into *T) error {
	data, err := ReadText(path)
	if err != nil {
		return err
	}
	var header struct {
		Version int `toml:"version"`
	}
	if toml.Unmarshal(data, &header) == nil && header.Version > Version {
		return fmt.Errorf("%s has format version %d, but Bobbin %s reads up to %d: upgrade Bobbin",
			path, header.Version, api.Version, Version)
	}
	err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().EnableUnmarshalerInterface().Decode(into)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, _ := first.Position()
		key := first.Key()[len(first.Key())-1]
		return fmt.Errorf("%s:%d: unknown key %q%s", path, line, key, api.Suggest(key, keys(reflect.TypeFor[T]())))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("%s:%d: %s", path, line, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// ReadText returns a text file as UTF-8, without a byte order mark.
func ReadText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// Resolve makes each non-empty path absolute, reading it as relative to the file's directory.
func Resolve(file string, paths ...*string) error {
	dir, err := localpath.Abs(filepath.Dir(file))
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return err
}

// Keys lists every key that a file of type T may have, at any depth.
func Keys[T any]() []string { return keys(reflect.TypeFor[T]()) }

func keys(t reflect.Type) []string {
	switch t.Kind() {
	case reflect.Slice, reflect.Pointer, reflect.Map:
		return keys(t.Elem())
	case reflect.Struct:
		var names []string
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			if name == "-" {
				continue
			}
			if name != "" {
				names = append(names, name)
			}
			if field.Type != t && (field.Type.Kind() != reflect.Slice || field.Type.Elem() != t) {
				names = append(names, keys(field.Type)...)
			}
		}
		return names
	}
	return nil
}
