package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// fromPyPI installs a package if need be, and returns the path of one of its files.
func fromPyPI(ctx context.Context, requirement, file string) (string, error) {
	venv, err := rig.Output(exec.CommandContext(ctx, "scripts/lib/venv.sh", requirement))
	if err != nil {
		return "", err
	}
	found, err := filepath.Glob(filepath.Join(venv, "lib", "python*", "site-packages", file))
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", fmt.Errorf("%s in %s has no %s", requirement, venv, file)
	}
	return found[0], nil
}
