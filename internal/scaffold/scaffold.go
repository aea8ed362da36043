// Package scaffold starts the Go module of a user's job. Bobbin's module is not
// published, so the new one gets a copy of its source, and a replace directive.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/api"
)

// CopyDir is where a job's module keeps its copy of Bobbin.
const CopyDir = "third_party/bobbin"

//go:embed template
var template embed.FS

// New writes a module with a working job and its test into dir, which must be new or empty.
func New(dir, modulePath string) error {
	if err := module.CheckImportPath(modulePath); err != nil {
		return fmt.Errorf("%w; choose another with --module", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; to replace its copy of Bobbin with this release's, add --update", dir)
	}
	files := map[string][]byte{}
	entries, err := template.ReadDir("template")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := template.ReadFile("template/" + entry.Name())
		if err != nil {
			return err
		}
		files[strings.TrimSuffix(entry.Name(), ".txt")] = []byte(strings.ReplaceAll(string(content), "JOBNAME", path.Base(modulePath)))
	}
	if files["go.mod"], err = goMod(modulePath); err != nil {
		return err
	}
	if files["go.sum"], err = bobbin.Source.ReadFile("go.sum"); err != nil {
		return err
	}
	for name, content := range files {
		if err := write(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return copySource(filepath.Join(dir, CopyDir))
}

// Update replaces the copy of Bobbin in a module that New made.
func Update(dir string) error {
	target := filepath.Join(dir, CopyDir)
	if _, err := os.Stat(filepath.Join(target, "go.mod")); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was not made by `bobbin new`: it has no %s", dir, CopyDir)
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return copySource(target)
}

// goMod requires all that Bobbin does, so that the module builds without `go mod tidy`.
func goMod(modulePath string) ([]byte, error) {
	content, err := bobbin.Source.ReadFile("go.mod")
	if err != nil {
		return nil, err
	}
	ours, err := modfile.Parse("go.mod", content, nil)
	if err != nil {
		return nil, err
	}
	theirs := new(modfile.File)
	if err := errors.Join(theirs.AddModuleStmt(modulePath), theirs.AddGoStmt(ours.Go.Version)); err != nil {
		return nil, err
	}
	required := []*modfile.Require{{Mod: module.Version{Path: ours.Module.Mod.Path, Version: "v0.0.0"}}}
	for _, dependency := range ours.Require {
		required = append(required, &modfile.Require{Mod: dependency.Mod, Indirect: true})
	}
	theirs.SetRequireSeparateIndirect(required)
	if err := theirs.AddReplace(ours.Module.Mod.Path, "", "./"+CopyDir, ""); err != nil {
		return nil, err
	}
	return theirs.Format()
}

func copySource(target string) error {
	if err := write(filepath.Join(target, "VERSION"), []byte(api.Version+"\n")); err != nil {
		return err
	}
	return fs.WalkDir(bobbin.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || slices.Contains(programOnly, name)):
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		content, err := bobbin.Source.ReadFile(name)
		if err != nil {
			return err
		}
		return write(filepath.Join(target, name), content)
	})
}

// programOnly are directories that no job can reach.
var programOnly = []string{"internal/cli", "internal/scaffold", "internal/e2e", "internal/differential", "internal/sim", "resourcemanager/ui"}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
