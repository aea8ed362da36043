package link

import (
	"bufio"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

var errImpostor = errors.New("another program answers at its address")

// Master is a task's end of its link.
type Master struct{ *stream }

// Dial connects with what Server.Invite returned, and gets the assignment.
func Dial(ctx context.Context, invitation string) (*Master, Assignment, error) {
	fields := strings.Fields(invitation)
	if len(fields) != 4 {
		return nil, Assignment{}, fmt.Errorf("only a master can start a task: %s is not set", EnvInvitation)
	}
	address, pin, secret, answer := fields[0], fields[1], fields[2], fields[3]
	conn, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, Assignment{}, fmt.Errorf("call the master: %w", err)
	}
	if pin != noPin {
		conn = tls.Client(conn, pinned(pin))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // That fails the handshake.
	master, assignment, err := handshake(conn, secret, answer)
	if err != nil {
		_ = conn.Close() // The first error is the one to report.
		return nil, Assignment{}, fmt.Errorf("call the master at %s: %w", address, err)
	}
	return master, assignment, nil
}

// pinned trusts one certificate in place of any authority.
func pinned(pin string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if pinOf(state.PeerCertificates[0].Raw) != pin {
				return errImpostor
			}
			return nil
		},
	}
}

func handshake(conn net.Conn, secret, answer string) (m *Master, a Assignment, err error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, a, err
	}
	if _, err := io.WriteString(conn, secret); err != nil {
		return nil, a, err
	}
	in, heard := bufio.NewReader(conn), make([]byte, secretBytes)
	if _, err := io.ReadFull(in, heard); err != nil {
		return nil, a, fmt.Errorf("it does not know this attempt: %w", err)
	}
	if subtle.ConstantTimeCompare(heard, []byte(answer)) != 1 {
		return nil, a, errImpostor
	}
	m = &Master{newStream(conn, in)}
	if a, err = receive[Assignment](m.stream); err != nil {
		return nil, a, err
	}
	return m, a, conn.SetDeadline(time.Time{})
}

// Send is safe for concurrent use.
func (m *Master) Send(update Update) error { return send(m.stream, update) }

// Next waits for news of map outputs. It fails when the master has closed the
// link, which it does once it has the last update, or when it is gone.
func (m *Master) Next() (Outputs, error) { return receive[Outputs](m.stream) }
