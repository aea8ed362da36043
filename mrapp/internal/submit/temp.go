package submit

import (
	"context"

	"github.com/bobbin/bobbin/internal/storage"
)

func withOutput(options Options, use func(*storage.Store, storage.URL) error) error {
	store, err := OpenStore(options)
	if err != nil {
		return err
	}
	defer store.Close()
	output, err := store.Resolve(options.Output)
	if err != nil {
		return err
	}
	return use(store, output)
}

// Beside returns the path of a sibling of the output.
func Beside(options Options, name string) (path string, err error) {
	err = withOutput(options, func(_ *storage.Store, output storage.URL) error {
		sibling := output.Dir().Join(name)
		if path = sibling.String(); options.HadoopPaths {
			path = sibling.Qualified()
		}
		return nil
	})
	return path, err
}

// CheckOutput fails if the output exists.
func CheckOutput(ctx context.Context, options Options) error {
	return withOutput(options, func(store *storage.Store, output storage.URL) error { return store.CheckOutput(ctx, output) })
}

// Remove removes the output.
func Remove(ctx context.Context, options Options) error {
	return withOutput(options, func(store *storage.Store, output storage.URL) error { return store.Remove(ctx, output) })
}
