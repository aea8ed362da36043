package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/localcluster"
	"github.com/bobbin/bobbin/internal/ship"
	"github.com/bobbin/bobbin/internal/storage"
)

// luggage is what travels with an application: files, and secrets from this process's environment.
type luggage struct {
	files   *ship.Set
	secrets map[string]string
}

// pack checks the files and reads the secrets, adding the one that nodes need for files in storage.
func pack(ctx context.Context, store *storage.Store, files, archives, secretNames []string) (luggage, error) {
	packed := luggage{secrets: map[string]string{}}
	for _, name := range secretNames {
		value, set := os.LookupEnv(name)
		if !set {
			return luggage{}, console.Usagef("the secret %s is not set in the environment", name)
		}
		packed.secrets[name] = value
	}
	var err error
	if packed.files, err = ship.Resolve(ctx, store, files, archives); err != nil {
		return luggage{}, err
	}
	access, err := store.Export(ctx, packed.files.RemoteURLs()...)
	if access != "" {
		packed.secrets[storage.EnvAccess] = access
	}
	return packed, err
}

// launch submits the application that build describes, on a private cluster if none is
// configured, and has follow see it to its end unless the flags say to detach.
func launch(command *cobra.Command, flags *console.SubmitFlags,
	build func(context.Context, *client.Client) (*pb.ApplicationSpec, error),
	follow func(ctx context.Context, c *client.Client, id string) error,
) (err error) {
	ctx, stderr := command.Context(), command.ErrOrStderr()
	session, err := localcluster.Open(ctx, clusterFlag(command), !flags.Detach, stderr)
	if err != nil {
		return err
	}
	var app *pb.Application
	defer func() { err = errors.Join(err, session.Close(err != nil && app != nil)) }()
	spec, err := build(ctx, session.Client)
	if err != nil {
		return err
	}
	flags.Apply(spec)
	if app, err = console.Submit(ctx, session.Client, spec, stderr); err != nil {
		return err
	}
	if flags.Detach {
		_, err = fmt.Fprintln(command.OutOrStdout(), app.GetId())
		return err
	}
	return follow(ctx, session.Client, app.GetId())
}

// fingerprint identifies a run for --run-id by the JSON form of what it does.
func fingerprint[T any](what T) (string, error) {
	encoded, err := json.Marshal(what)
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}
