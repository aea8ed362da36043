package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
)

const (
	greetingTimeout    = time.Minute
	supervisorPatience = 5 * time.Second
)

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
	var client *Client
	var err error
	answered := func() bool {
		client, err = dial(options.Dir)
		_, absent := errors.AsType[noKeeper](err)
		return !absent
	}
	if options.Supervised && !await(supervisorPatience, answered) {
		return nil, fmt.Errorf("%w; start `bobbin keeper` with the same configuration, as bobbin-keeper.service does", err)
	}
	if options.Supervised || answered() {
		return client, err
	}
	// If the last keeper is still on its way out, the new one waits for its lock.
	conn, err := spawnKeeper(options)
	if err != nil {
		return nil, fmt.Errorf("start the keeper: %w", err)
	}
	if client, err = greet(conn); err != nil {
		return nil, fmt.Errorf("%w; see %s", err, filepath.Join(options.Dir, "log"))
	}
	return client, nil
}

// Exec turns this process into a supervised keeper, and returns only if it cannot.
func Exec(options Options) error {
	options.Supervised = true
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return err
	}
	return syscall.Exec(ownExecutable, options.arguments(), environment())
}

const ownExecutable = "/proc/self/exe" // It still works when the file has been replaced.

func environment() []string { return []string{"GOMAXPROCS=2"} }

type noKeeper struct{ cause error }

func (n noKeeper) Error() string { return "no keeper answers: " + n.cause.Error() }

func dial(dir string) (*Client, error) {
	var conn net.Conn
	if err := withSocketPath(dir, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	}); err != nil {
		return nil, noKeeper{err}
	}
	return greet(conn)
}

func greet(conn net.Conn) (*Client, error) {
	c := &Client{in: json.NewDecoder(conn), out: &outbox{conn: conn}}
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	err := c.in.Decode(&c.Greeting)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the keeper did not answer in %s", greetingTimeout)
	case err != nil:
		err = noKeeper{err}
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

// await polls for what the kernel sends no word of.
func await(patience time.Duration, done func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := 200 * time.Microsecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
