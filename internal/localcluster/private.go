package localcluster

import (
	"context"
	"errors"
	"io"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/nodemanager"
)

type private struct{ client *client.Client }

// RunRole runs the daemons' helper that the command line names, and exits. It returns if it names none.
func RunRole() { nodemanager.RunHelper() }

func startPrivate(context.Context, io.Writer) (*private, error) {
	return nil, errors.New("the daemons are not part of this build yet")
}

func (*private) close(bool) error { return nil }
