package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/appmaster"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/storage"
)

// specFile describes an application with a master of the user's own.
type specFile struct {
	Version     int               `toml:"version"`
	Name        string            `toml:"name"`
	Kind        string            `toml:"kind"`
	Queue       string            `toml:"queue"`
	Command     []string          `toml:"command"`
	Cleanup     []string          `toml:"cleanup"`
	Files       []string          `toml:"files"`
	Archives    []string          `toml:"archives"`
	Env         map[string]string `toml:"env"`
	Secrets     []string          `toml:"secrets"`
	MaxAttempts uint32            `toml:"max_attempts"`
	Master      sizeFlags         `toml:"master"`
	Largest     struct {
		sizeFlags
		Gang uint32 `toml:"gang"`
	} `toml:"largest_container"`
}

func appSubmitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "submit SPEC [-- ARGUMENT...]",
		Short: "Start an application with a master of your own",
		Long: "Start the application that a TOML file describes. Arguments are added to its command, and its files\n" +
			"are relative to the TOML file. docs/writing-masters.md has every key. The least that it needs:\n\n" +
			"  command = [\"python3\", \"master.py\"]\n  files = [\"master.py\"]",
		Example: "  bobbin app submit examples/python-master/app.toml",
		Args:    cobra.MinimumNArgs(1),
	}
	var flags console.SubmitFlags
	flags.Register(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		file, dir, err := readSpecFile(args[0])
		if err != nil {
			return err
		}
		file.Command = append(file.Command, args[1:]...)
		store := storage.New(storage.Env{Dir: dir, Vars: os.Environ()})
		defer store.Close()
		packed, err := pack(command.Context(), store, file.Files, file.Archives, file.Secrets)
		if err != nil {
			return err
		}
		return launch(command, &flags,
			func(ctx context.Context, c *client.Client) (*pb.ApplicationSpec, error) {
				return file.spec(ctx, c, packed)
			},
			func(ctx context.Context, c *client.Client, id string) error {
				app, report, err := console.Follow(ctx, c, id, console.Watch{Out: command.ErrOrStderr(), Kill: true})
				if err == nil {
					console.Summary(command.ErrOrStderr(), app, report)
				}
				return err
			})
	}
	return command
}

func readSpecFile(path string) (file specFile, dir string, err error) {
	file.Name, file.Kind = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "custom"
	if err := tomlfile.Read(path, &file); err != nil {
		return file, "", err
	}
	if len(file.Command) == 0 {
		return file, "", fmt.Errorf("%s: command is missing", path)
	}
	dir, err = localpath.Abs(filepath.Dir(path))
	return file, dir, err
}

func (f specFile) spec(ctx context.Context, c *client.Client, packed luggage) (*pb.ApplicationSpec, error) {
	files, err := packed.files.Upload(ctx, c)
	if err != nil {
		return nil, err
	}
	listed, err := appmaster.EncodeFiles(files)
	if err != nil {
		return nil, err
	}
	env := map[string]string{appmaster.EnvFiles: listed}
	maps.Copy(env, f.Env)
	spec := &pb.ApplicationSpec{
		Name: f.Name, Kind: f.Kind, Queue: f.Queue, MaxAttempts: f.MaxAttempts, Secrets: packed.secrets,
		Master:           &pb.LaunchSpec{Command: f.Command, Env: env, Files: files},
		MasterResources:  f.Master.over(masterSize).Proto(),
		LargestContainer: f.Largest.over(api.Resources{MilliCPU: 1000, MemoryMiB: 512}).Proto(), LargestGang: f.Largest.Gang,
	}
	if len(f.Cleanup) > 0 {
		spec.Cleanup = &pb.LaunchSpec{Command: f.Cleanup, Env: env, Files: files}
	}
	spec.Fingerprint, err = fingerprint(f)
	return spec, err
}
