package sim

import (
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
)

const (
	retryPause = 200 * time.Millisecond
	// giveUpAfter is how long a caller takes to notice that a call is lost.
	giveUpAfter = 2500 * time.Millisecond
)

// errUnavailable makes a caller try again.
var errUnavailable = api.Errorf(connect.CodeUnavailable, "there is no leader here")

func (w *world) latency() time.Duration {
	if w.unlucky(w.lossiness) {
		return w.upTo(3 * time.Second)
	}
	return w.upTo(2 * time.Millisecond)
}

func (w *world) lost() bool {
	if w.unlucky(w.lossiness) {
		w.note("message lost")
		return true
	}
	return false
}

// answer sends a call's result back.
type answer[R any] func(R, error)

// call is a unary call to the leader, repeated until an answer arrives. Requests
// and answers may be lost or late, and a request may arrive again long after.
func call[R any](w *world, caller *process, serve func(*manager, answer[R]), done answer[R]) {
	retry := func(delay time.Duration) { w.on(caller, delay, func() { call(w, caller, serve, done) }) }
	arrive := func(reply answer[R]) {
		m := w.reach()
		if m == nil {
			var none R
			reply(none, errUnavailable)
			return
		}
		m.input(func() { serve(m, reply) })
	}
	if w.unlucky(w.lossiness) {
		w.note("request repeated")
		w.after(w.upTo(10*time.Second), func() { arrive(func(R, error) {}) })
	}
	if w.lost() {
		retry(giveUpAfter)
		return
	}
	w.after(w.latency(), func() {
		arrive(func(result R, err error) {
			switch {
			case err != nil && api.Code(err) == connect.CodeUnavailable:
				retry(retryPause)
			case w.lost():
				retry(giveUpAfter)
			default:
				w.on(caller, w.latency(), func() { done(result, err) })
			}
		})
	})
}

// command is call for a method whose result must be held back until it is committed.
func command[R any](w *world, caller *process, method func(*manager) (R, error), done answer[R]) {
	call(w, caller, func(m *manager, reply answer[R]) {
		result, err := method(m)
		hold(m, reply, result, err)
	}, done)
}

// order is command for a method that returns only an error.
func (w *world) order(caller *process, method func(*manager) error, done func(error)) {
	command(w, caller, func(m *manager) (struct{}, error) { return struct{}{}, method(m) }, func(_ struct{}, err error) { done(err) })
}

// pipe is one direction of a connection: late perhaps, but in order.
type pipe struct{ last time.Duration }

func (w *world) send(p *pipe, to *process, deliver func()) {
	p.last = max(p.last, w.now+w.latency(), to.pausedUntil+1)
	w.on(to, p.last-w.now, deliver)
}
