package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

// compile builds one of the peers' classes, and returns a class path with it.
func compile(ctx context.Context, scratch, classpath, class string) (string, error) {
	classes := filepath.Join(scratch, class)
	_, err := rig.Output(exec.CommandContext(ctx, "javac", "-proc:none", "-cp", classpath, "-d", classes, filepath.Join(peersDir, class+".java")))
	return classes + ":" + classpath, err
}

func java(ctx context.Context, scratch, classpath string, args ...string) *exec.Cmd {
	options := []string{"-cp", classpath, "-Djava.io.tmpdir=" + scratch, "-Djava.net.preferIPv4Stack=true"}
	for _, pkg := range []string{"java.lang", "java.lang.invoke", "java.nio", "java.net", "java.util", "sun.nio.ch", "sun.util.calendar"} {
		options = append(options, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	command := exec.CommandContext(ctx, "java", append(options, args...)...)
	command.Dir = scratch
	return command
}

// server is a peer's long-lived process.
type server struct {
	command *exec.Cmd
	log     string
}

func startServer(command *exec.Cmd, log string) (*server, error) {
	file, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if command.Stderr = file; command.Stdout == nil {
		command.Stdout = file
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &server{command, log}, nil
}

func (s *server) failure() error {
	text, _ := os.ReadFile(s.log) // As much as there is.
	return fmt.Errorf("%s ends:\n%s", filepath.Base(s.log), api.Tail(string(text), 4000))
}

// stop accepts a server that never started.
func (s *server) stop() error {
	if s == nil {
		return nil
	}
	err := s.command.Process.Signal(syscall.SIGTERM)
	_ = s.command.Wait() // The signal is its status.
	return err
}
