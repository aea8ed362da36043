package ship

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

// Executable uploads the program that will be an application's master: the one at
// path, or else the running one. It refuses a program that no node could run.
func Executable(ctx context.Context, c *client.Client, name, path string) (*pb.LocalFile, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	var err error
	switch {
	case path != "":
		platform, err = platformOf(path)
	case runtime.GOOS == "linux":
		path = "/proc/self/exe" // It stays readable when the file is replaced or removed.
	default:
		path, err = os.Executable()
	}
	if err != nil {
		return nil, err
	}
	fits := make(chan error, 1)
	go func() { fits <- checkPlatform(ctx, c, platform) }()
	file, err := c.ShipFile(ctx, name, path)
	if err := cmp.Or(<-fits, err); err != nil {
		return nil, err
	}
	file.Executable = true
	return file, nil
}

func platformOf(path string) (string, error) {
	program, err := elf.Open(path)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return "", fmt.Errorf("--executable: %w", err)
	}
	if err != nil {
		return "another system", nil //nolint:nilerr // Not ELF; checkPlatform says what to do.
	}
	defer program.Close()
	switch program.Machine {
	case elf.EM_X86_64:
		return "linux/amd64", nil
	case elf.EM_AARCH64:
		return "linux/arm64", nil
	}
	return "linux/" + strings.ToLower(strings.TrimPrefix(program.Machine.String(), "EM_")), nil
}

func checkPlatform(ctx context.Context, c *client.Client, platform string) error {
	answer, err := c.GetCluster(ctx, &pb.GetClusterRequest{})
	if err != nil {
		return err
	}
	platforms := answer.GetCluster().GetPlatforms()
	if slices.Contains(platforms, platform) || len(platforms) == 0 && strings.HasPrefix(platform, "linux/") {
		return nil
	}
	wanted := "linux/amd64"
	if len(platforms) > 0 {
		wanted = platforms[0]
	}
	return fmt.Errorf("the program is built for %s, but the nodes run %s: build it with "+
		"`CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o job-linux`, and pass --executable job-linux",
		platform, wanted, strings.TrimPrefix(wanted, "linux/"))
}
