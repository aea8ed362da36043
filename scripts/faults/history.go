//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/anishathalye/porcupine"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/pb/pbconnect"
)

// idleCommand is the master of the applications that exist only to be submitted and killed.
var idleCommand = []string{"sleep", "3600"}

// history makes and records submit, kill and status calls. Each goes to one
// manager, with no retry, so that a deposed leader gets its chance to answer wrongly.
type history struct {
	*cluster
	services []pbconnect.ClientServiceClient
	began    time.Time

	mu   sync.Mutex
	ops  []porcupine.Operation
	apps []string
}

type bearer struct {
	http.Transport
	token string
}

func (b *bearer) Do(request *http.Request) (*http.Response, error) {
	auth.SetBearer(request.Header, b.token)
	return b.RoundTrip(request)
}

func newHistory(c *cluster) (*history, error) {
	config, err := client.Load(c.dir)
	if err != nil {
		return nil, err
	}
	transport := &bearer{token: config.Token}
	transport.TLSClientConfig, err = auth.ClientTLS(config.CA, auth.Manager)
	transport.ForceAttemptHTTP2 = true
	h := &history{cluster: c, began: time.Now()}
	for _, url := range config.Managers {
		h.services = append(h.services, pbconnect.NewClientServiceClient(connect.NewClient(connecthttp.NewTransport(transport, url))))
	}
	return h, err
}

func (h *history) record(c call, answer phase, began time.Time) {
	op := porcupine.Operation{Input: c, Output: answer, Call: int64(began.Sub(h.began)), Return: int64(time.Since(h.began))}
	if answer == unknown {
		op.Return = math.MaxInt64
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if answer != unknown || c.verb != status {
		h.ops = append(h.ops, op)
	}
}

func (h *history) watch(app string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.apps = append(h.apps, app)
}

// submitted records a submission that a job's own command made.
func (h *history) submitted(app string, began time.Time) {
	h.record(call{submit, app}, accepted, began)
	h.watch(app)
}

// try makes one call, and reports whether it was answered.
func (h *history) try(service pbconnect.ClientServiceClient, c call) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	ctx, _ = connect.NewClientContext(ctx)
	var response interface{ GetApplication() *pb.Application }
	var err error
	began := time.Now()
	switch c.verb {
	case submit:
		response, err = service.SubmitApplication(ctx, &pb.SubmitApplicationRequest{Id: c.app, Spec: &pb.ApplicationSpec{
			Name: "idle", Master: &pb.LaunchSpec{Command: idleCommand}, MasterResources: &pb.Resources{MilliCpu: 10, MemoryMib: 32}, MaxAttempts: 20,
		}})
	case kill:
		response, err = service.KillApplication(ctx, &pb.KillApplicationRequest{Id: c.app})
	case status:
		response, err = service.GetApplication(ctx, &pb.GetApplicationRequest{Id: c.app})
	}
	answer := unknown
	switch code := api.Code(err); {
	case err == nil:
		answer = phaseOf(response.GetApplication().GetState())
	case code == connect.CodeNotFound:
		answer = absent
	case code == connect.CodeFailedPrecondition && c.verb == kill:
		answer = tooLate
	case code != connect.CodeUnavailable && code != connect.CodeDeadlineExceeded && wasRefused(ctx):
		h.failf("%s %s was refused: %v", c.verb, c.app, err)
		h.record(c, unknown, began)
		return true
	}
	h.record(c, answer, began)
	return answer != unknown
}

// wasRefused tells a manager's refusal of the call made with ctx from a broken connection.
func wasRefused(ctx context.Context) bool {
	call, made := connecthttp.ClientInfoForContext(ctx)
	return made && call.ResponseStatus() >= http.StatusBadRequest
}

// insist repeats a call, at any manager, until it is answered.
func (h *history) insist(c call) {
	for !h.try(h.services[rand.IntN(len(h.services))], c) {
		if h.ctx.Err() != nil {
			h.failf("%s %s was never answered", c.verb, c.app)
			return
		}
		time.Sleep(300 * time.Millisecond)
	}
}

func (h *history) kill(app string) { h.insist(call{kill, app}) }

func (h *history) start(busy context.Context, clients *sync.WaitGroup) {
	nap := func(most time.Duration) { time.Sleep(rand.N(most)) }
	for _, service := range h.services {
		clients.Go(func() {
			for ; busy.Err() == nil; nap(100 * time.Millisecond) {
				h.mu.Lock()
				app := h.apps[len(h.apps)-1-rand.IntN(min(len(h.apps), 4))]
				h.mu.Unlock()
				h.try(service, call{status, app})
			}
		})
	}
	for range 2 {
		clients.Go(func() {
			for ; busy.Err() == nil; nap(time.Second) {
				issued, err := h.client.NewApplication(busy, &pb.NewApplicationRequest{})
				if err != nil {
					continue
				}
				h.watch(issued.GetId())
				for _, v := range []verb{submit, kill, submit} { // The second submission must change nothing.
					h.insist(call{v, issued.GetId()})
					nap(time.Second)
				}
			}
		})
	}
}

// check asks once more about every application, and then judges all calls.
func (h *history) check(picture string) {
	for i, app := range h.apps {
		if !h.try(h.services[i%len(h.services)], call{status, app}) {
			h.insist(call{status, app})
		}
	}
	for _, ops := range model.Partition(h.ops) {
		if result, info := porcupine.CheckOperationsVerbose(model, ops, patience); result != porcupine.Ok {
			h.failf("%v", errors.Join(fmt.Errorf("the calls about %s are not linearizable (%s); see %s", ops[0].Input.(call).app, result, picture),
				porcupine.VisualizePath(model, info, picture)))
			return
		}
	}
}

func (h *history) summary() string {
	return fmt.Sprintf("%d submit, kill and status calls about %d applications were checked for linearizability\n", len(h.ops), len(h.apps))
}
