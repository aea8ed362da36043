package cli

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/internal/scaffold"
)

func newCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "new DIR",
		Short: "Start the Go module of a job of your own",
		Long: "Start the Go module of a job of your own, with a working job and a test. It holds a copy of this\n" +
			"release's libraries in " + scaffold.CopyDir + "; commit that with your code.",
		Example: "  bobbin new myjob && cd myjob && go test && go run . --input main.go --output counts",
		Args:    cobra.ExactArgs(1),
	}
	modulePath := command.Flags().String("module", "", "the module's `PATH` (default the directory's name)")
	update := command.Flags().Bool("update", false, "only replace the module's copy of Bobbin with this release's")
	command.MarkFlagsMutuallyExclusive("module", "update")
	command.RunE = func(command *cobra.Command, args []string) error {
		dir, err := localpath.Abs(args[0])
		if err != nil {
			return err
		}
		next := "go mod tidy && go test"
		if *update {
			err = scaffold.Update(dir)
		} else {
			next = "go test && go run . --input main.go --output counts"
			err = scaffold.New(dir, cmp.Or(*modulePath, filepath.Base(dir)))
		}
		if err == nil {
			fmt.Fprintf(command.ErrOrStderr(), "next: cd %s && %s\n", shellQuote(args[0]), next)
		}
		return err
	}
	return command
}
