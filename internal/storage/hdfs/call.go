package hdfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

// patience is how long a call waits for a failover, or for a NameNode to restart.
const patience = 90 * time.Second

// call runs do against the active NameNode. The library moves on to the next
// NameNode, but gives up when a connection breaks or none is active; call tries again.
func (f *FS) call(ctx context.Context, do func(c *hdfs.Client, repeated bool) error) error {
	deadline := time.Now().Add(patience)
	for failures := 0; ; failures++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		client, err := f.connect()
		if err == nil {
			err = do(client, failures > 0)
		}
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w for the HDFS user %s", fs.ErrPermission, f.config.User)
		}
		if !transient(err) {
			return translate(err)
		}
		if len(f.config.NameNodes) > 1 && strings.Contains(err.Error(), "StandbyException") { // a failover is under way
			f.reached.Store(true)
		}
		// An address that has never answered is more likely a typing error than a restart.
		if time.Now().After(deadline) || (!f.reached.Load() && failures >= len(f.config.NameNodes)) {
			return fmt.Errorf("no active NameNode at %s: %w", strings.Join(f.config.NameNodes, " or "), translate(err))
		}
		if err := driver.Pause(ctx, failures); err != nil {
			return err
		}
	}
}

func (f *FS) connect() (*hdfs.Client, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client != nil {
		return f.client, nil
	}
	client, err := hdfs.NewClient(hdfs.ClientOptions{
		Addresses: f.config.NameNodes, User: f.config.User, UseDatanodeHostname: f.config.DataNodeHostnames,
		NamenodeDialFunc: dialNameNode, DatanodeDialFunc: driver.Dial,
	})
	if err != nil {
		return nil, err
	}
	// The library caches these without a lock, so they are fetched before the client is shared.
	if f.defaults, err = client.ServerDefaults(); err != nil {
		_ = client.Close()
		// A server that wants SASL answers with a call id of its own, which is all that the library reports.
		if strings.Contains(err.Error(), "unexpected sequence number") {
			return nil, fmt.Errorf("the NameNode refuses simple authentication; most likely %w", errKerberos)
		}
		return nil, err
	}
	f.client = client
	f.reached.Store(true)
	return client, nil
}

func dialNameNode(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := driver.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &nameNodeConn{Conn: conn}, nil
}

// nameNodeConn catches a URL with the NameNode's web port, for which the library says only "invalid response".
type nameNodeConn struct {
	net.Conn
	answered bool
}

func (c *nameNodeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.answered && bytes.HasPrefix(p[:n], []byte("HTTP")) {
		return 0, fmt.Errorf("%s is a web server; an hdfs URL needs the NameNode's RPC port, usually 8020 or 9000", c.RemoteAddr())
	}
	c.answered = true
	return n, err
}

// exception is a NameNode's answer to a call that it has refused.
type exception interface {
	error
	hdfs.Error
}

func transient(err error) bool {
	if err == nil {
		return false
	}
	if remote, ok := errors.AsType[exception](err); ok {
		class := remote.Exception()
		return strings.HasSuffix(class, ".RetriableException") || strings.HasSuffix(class, ".SafeModeException") ||
			strings.HasSuffix(class, ".StandbyException")
	}
	return errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		strings.Contains(err.Error(), "no available namenodes") || strings.Contains(err.Error(), "no namenode addresses configured")
}

// translate gives a NameNode's exception in its own words, without the stack trace.
func translate(err error) error {
	remote, ok := errors.AsType[exception](err)
	if !ok {
		return err
	}
	message, _, _ := strings.Cut(remote.Message(), "\n")
	switch class := remote.Exception(); {
	case strings.Contains(message, "SIMPLE authentication is not enabled"):
		return errKerberos
	case strings.HasSuffix(class, ".AccessControlException"):
		return fmt.Errorf("%w: %s", fs.ErrPermission, strings.TrimPrefix(message, "Permission denied: "))
	case strings.HasSuffix(class, ".ParentNotDirectoryException"):
		return syscall.ENOTDIR
	case strings.HasSuffix(class, ".FileNotFoundException"):
		return fs.ErrNotExist
	case strings.Contains(message, "destination directory is not empty"):
		return fs.ErrExist
	}
	return errors.New(message)
}
