package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
)

const greetingTimeout = time.Minute

// Client is a connection to a keeper. Its requests never block, and take effect in order.
type Client struct {
	Greeting Greeting
	in       *json.Decoder
	out      *outbox

	mu     sync.Mutex
	forget []string
}

// Connect takes over the keeper of options.Dir, or starts one by running this executable with Role.
func Connect(options Options) (*Client, error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	var conn net.Conn
	if withSocketPath(options.Dir, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	}) == nil {
		client, err := greet(conn)
		if _, hungUp := errors.AsType[hangUp](err); !hungUp {
			return client, err
		}
		// That keeper was on its way out. A new one waits for its lock.
	}
	conn, err := spawnKeeper(options)
	if err != nil {
		return nil, fmt.Errorf("start the keeper: %w", err)
	}
	client, err := greet(conn)
	if err != nil {
		return nil, fmt.Errorf("%w; see %s", err, filepath.Join(options.Dir, "log"))
	}
	return client, nil
}

type hangUp struct{ cause error }

func (h hangUp) Error() string { return "the keeper hung up: " + h.cause.Error() }

func greet(conn net.Conn) (*Client, error) {
	c := &Client{in: json.NewDecoder(conn), out: &outbox{conn: conn}}
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	err := c.in.Decode(&c.Greeting)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the keeper did not answer in %s", greetingTimeout)
	case err != nil:
		err = hangUp{err}
	case c.Greeting.Protocol > protocol:
		err = fmt.Errorf("the keeper (pid %d) speaks protocol %d, but this release speaks up to %d; ending it ends its containers",
			c.Greeting.PID, c.Greeting.Protocol, protocol)
	default:
		return c, conn.SetReadDeadline(time.Time{})
	}
	return nil, errors.Join(err, conn.Close())
}

// Start runs a container. Whatever goes wrong arrives as its Exit. An id that the keeper holds is ignored.
func (c *Client) Start(spec container.Spec) { c.send(request{Start: &spec}) }

// Stop ends a container, if it runs. The first stop gives the reason, and a later one can shorten the grace.
func (c *Client) Stop(stop *pb.Stop) { c.send(request{Stop: stop}) }

// Forget drops a container's exit. To spare the keeper a wake-up, it travels with the next request or Flush.
func (c *Client) Forget(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget = append(c.forget, id)
}

// Flush sends what Forget has held back.
func (c *Client) Flush() { c.send(request{}) }

func (c *Client) send(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Forget, c.forget = c.forget, nil; r.Start != nil || r.Stop != nil || r.Forget != nil {
		post(c.out, r)
	}
}

// NextExit waits for a container to end. Each new connection gets the exits that were not forgotten again.
func (c *Client) NextExit() (exit Exit, err error) {
	err = c.in.Decode(&exit)
	return exit, err
}

// Close leaves the containers running.
func (c *Client) Close() error {
	c.Flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.close()
}
