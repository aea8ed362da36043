//go:build !linux

package keeper

import (
	"errors"
	"net"
)

var errNotLinux = errors.New("containers run only on Linux")

// Main fails, since containers run only on Linux.
func Main([]string) error { return errNotLinux }

// Kill does nothing, since no keeper can be running.
func Kill(string) error { return nil }

func spawnKeeper(Options) (net.Conn, error) { return nil, errNotLinux }
