// Package console is what every command-line client shares: progress, Ctrl-C,
// the text of a failure, counters and exit statuses.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"github.com/bobbin/bobbin/api/client"
)

// Exit statuses.
const (
	StatusFailed  = 1
	StatusUsage   = 2
	StatusUnknown = 3 // the cluster cannot be reached, so the outcome is not known
)

// echoTime is how long signals count as one. timeout(1), for one, signals its child and then the child's group.
const echoTime = time.Second

// ErrInterrupted is the cause of an Interruptible context's end.
var ErrInterrupted = errors.New("interrupted")

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// WithStatus gives an error the status that the program should exit with.
func WithStatus(err error, status int) error { return statusError{err, status} }

// Usagef returns an error about the command line itself.
func Usagef(format string, args ...any) error {
	return WithStatus(fmt.Errorf(format, args...), StatusUsage)
}

// Status returns the exit status for a command's result.
func Status(err error) int {
	if chosen, ok := errors.AsType[statusError](err); ok {
		return chosen.status
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, client.ErrUnreachable):
		return StatusUnknown
	}
	return StatusFailed
}

// Finish prints a command's error, if it has one, and returns its exit status.
func Finish(stderr io.Writer, program string, err error) int {
	if err != nil {
		fmt.Fprintf(stderr, "%s: %s\n", program, Text(err.Error()))
	}
	return Status(err)
}

// Interruptible returns a context that ends at the first SIGINT or SIGTERM.
// A later one, unless it is an echo of the first, ends the process with the outcome unknown.
func Interruptible(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if _, ok := <-signals; !ok {
			return
		}
		cancel(ErrInterrupted)
		first := time.Now()
		for range signals {
			if time.Since(first) > echoTime {
				os.Exit(StatusUnknown)
			}
		}
	}()
	return ctx, sync.OnceFunc(func() {
		signal.Stop(signals)
		close(signals)
		cancel(context.Canceled)
	})
}

// Text makes users' text safe for a terminal: control characters other than line feed and tab are spelled out.
func Text(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

// Cell is Text for a place where the text must stay on one line.
func Cell(text string) string { return escape(text, "") }

func escape(text, allowed string) string {
	var out strings.Builder
	for _, r := range text {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(allowed, r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
