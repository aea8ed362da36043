package localize

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/storage"
)

// FetchRole is the first argument that makes an executable copy a remote file to its stdout; see Fetch.
const FetchRole = "__fetch"

// readRemote reads in a process with the container's account and environment, so that the node's own rights play no part.
func readRemote(ctx context.Context, r Request, remote *pb.RemoteFile, save func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	command := exec.CommandContext(ctx, "/proc/self/exe", FetchRole, remote.GetUrl(), strconv.FormatInt(remote.GetSize(), 10), remote.GetVersion())
	command.Args[0], command.Dir, command.Env = os.Args[0], "/", append([]string{}, r.Env...)
	if a := r.Account; a != nil {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}}
	}
	child := &childOutput{command: command}
	command.Stderr = &child.stderr
	var err error
	if child.stdout, err = command.StdoutPipe(); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return blame(fmt.Errorf("start the reader of %s: %w", remote.GetUrl(), err))
	}
	err = save(child)
	cancel()
	_ = command.Wait() // Read has reported the status, unless save gave up first.
	return err
}

// childOutput ends in io.EOF only if the child succeeded, so that part of a file is never saved.
type childOutput struct {
	command *exec.Cmd
	stdout  io.Reader
	stderr  headWriter
}

func (c *childOutput) Read(p []byte) (int, error) {
	n, err := c.stdout.Read(p)
	if errors.Is(err, io.EOF) {
		if waitErr := c.command.Wait(); waitErr != nil {
			return n, Bad(errors.New(cmp.Or(strings.TrimSpace(c.stderr.kept.String()), waitErr.Error())))
		}
	}
	return n, err
}

type headWriter struct{ kept bytes.Buffer }

func (w *headWriter) Write(p []byte) (int, error) {
	w.kept.Write(p[:min(len(p), api.MaxStderrTailBytes-w.kept.Len())])
	return len(p), nil
}

// Fetch is the process that readRemote starts. It takes the arguments after FetchRole.
func Fetch(args []string) error {
	if len(args) != 3 {
		return errors.New("only a NodeManager starts this reader")
	}
	ctx, store := context.Background(), storage.New(storage.Env{Dir: "/", Vars: os.Environ()})
	defer store.Close()
	url, err := store.Resolve(args[0])
	if err != nil {
		return err
	}
	file, err := store.Stat(ctx, url)
	switch size, version := args[1], args[2]; {
	case err != nil:
		return err
	case file.IsDir:
		return fmt.Errorf("%s is a directory; ship it as an archive", url)
	case version != "" && (version != file.Version || size != strconv.FormatInt(file.Size, 10)):
		return fmt.Errorf("%s has changed since the application was submitted", url)
	}
	reader, err := store.Open(ctx, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	_, err = io.CopyBuffer(struct{ io.Writer }{os.Stdout}, reader, make([]byte, 1<<20))
	return err
}
