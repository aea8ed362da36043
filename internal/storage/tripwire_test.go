//go:build servers

package storage_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// tripwires stand between a job and its storage, and act on the process that sends a certain request.
type tripwires struct {
	t     *testing.T
	mu    sync.Mutex
	armed map[*regexp.Regexp]func(pid int)
}

// on arms act for the first request that matches. The request has been passed
// on by then, and its sender hears nothing until act returns.
func (w *tripwires) on(request string, act func(pid int)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed[regexp.MustCompile(request)] = act
}

func (w *tripwires) tripped(request []byte) func(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for pattern, act := range w.armed {
		if pattern.Match(request) {
			delete(w.armed, pattern)
			return act
		}
	}
	return nil
}

// allTripped fails the test if a fault never happened.
func (w *tripwires) allTripped() {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for pattern := range w.armed {
		w.t.Errorf("no request matched %s", pattern)
	}
}

// before returns the address of a proxy for server.
func (w *tripwires) before(server string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	w.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.relay(client, server)
		}
	}()
	return listener.Addr().String()
}

func (w *tripwires) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var acting sync.Mutex
	go func() {
		defer client.Close()
		_, _ = io.Copy(writerFunc(func(answer []byte) (int, error) {
			acting.Lock()
			defer acting.Unlock()
			return client.Write(answer)
		}), server)
	}()
	_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
		if act := w.tripped(request[:min(len(request), 2000)]); act != nil {
			acting.Lock()
			defer acting.Unlock()
			defer act(peerProcess(client))
		}
		return server.Write(request)
	}), client)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// peerProcess returns the process at the other end of a loopback connection, or 0.
func peerProcess(conn net.Conn) int {
	port := func(address net.Addr) string { return fmt.Sprintf(":%04X", address.(*net.TCPAddr).Port) }
	for line := range strings.Lines(string(must(os.ReadFile("/proc/net/tcp")))) {
		fields := strings.Fields(line)
		if !strings.HasSuffix(fields[1], port(conn.RemoteAddr())) || !strings.HasSuffix(fields[2], port(conn.LocalAddr())) {
			continue
		}
		for _, descriptor := range must(filepath.Glob("/proc/[0-9]*/fd/*")) {
			if target, _ := os.Readlink(descriptor); target == "socket:["+fields[9]+"]" {
				return must(strconv.Atoi(strings.Split(descriptor, "/")[2]))
			}
		}
	}
	return 0
}
