// Package appmaster is the library for writing an application's master. It
// asks for containers, launches them and reports, and hides manager failover,
// retries and tokens.
//
//	err := appmaster.Run(ctx, func(ctx context.Context, m *appmaster.Master) error {
//		m.Want(&pb.Ask{Id: 1, Resources: size}, 3)
//		for {
//			event, err := m.Next(ctx)
//			...
//		}
//	})
package appmaster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster/ledger"
)

var (
	// ErrFenced means that the application was killed or another attempt has
	// taken over. The master must change nothing more.
	ErrFenced = errors.New("this attempt is over")
	// ErrRetry ends only the attempt, if the error that a master returns wraps it.
	ErrRetry = errors.New("another attempt should take over")
)

// Master is one attempt's session with the cluster. It is safe for concurrent use.
type Master struct {
	// Attempt numbers this run of the master.
	Attempt api.AttemptID
	// User submitted the application.
	User string
	// Checkpoint is what an earlier attempt last saved.
	Checkpoint []byte
	// Committing is set if an earlier attempt passed BeginCommit. This one should only finish that commit.
	Committing bool
	// EarlierNodes may still serve files of earlier attempts.
	EarlierNodes []*pb.NodeAddress
	// TaskToken opens the application's served files. Pass it to tasks as a secret.
	TaskToken string

	managers *client.Client
	nodes    *client.Nodes
	ctx      context.Context
	stop     context.CancelCauseFunc
	workers  sync.WaitGroup

	eventsReady, updateReady, reportReady signal
	report                                atomic.Pointer[pb.Report]
	checkpoints                           atomic.Uint64

	mu       sync.Mutex
	ledger   *ledger.Ledger
	launches map[string][]*launch // by node URL; a key means that the node's launcher is running
}

// Run registers the process, which must be a master's container, calls work,
// and ends the application as work did: an error fails it with that text.
// Work's context ends, with the cause, if the attempt is fenced or an ask is refused.
// Run's own error means that the application was not ended; exit with it.
func Run(ctx context.Context, work func(context.Context, *Master) error) error {
	m, err := register(ctx)
	if err != nil {
		return fmt.Errorf("register the master: %w", err)
	}
	defer m.managers.Close()
	defer m.nodes.Close()
	m.ctx, m.stop = context.WithCancelCause(ctx)
	m.workers.Go(m.pollEvents)
	m.workers.Go(m.sendUpdates)
	m.workers.Go(m.sendReports)

	failure := work(m.ctx, m)
	if cause := context.Cause(m.ctx); cause != nil && failure != nil {
		failure = cause
	}
	m.mu.Lock() // Launch must not add a worker during the wait.
	m.stop(ErrFenced)
	m.mu.Unlock()
	m.workers.Wait()
	if errors.Is(failure, ErrFenced) || errors.Is(failure, ErrRetry) {
		return failure
	}
	return m.finish(ctx, failure)
}

func register(ctx context.Context) (*Master, error) {
	config, err := client.ContainerConfig(os.Getenv)
	if err != nil {
		return nil, err
	}
	config.Token = os.Getenv(api.EnvMasterToken)
	m := &Master{
		eventsReady: newSignal(), updateReady: newSignal(), reportReady: newSignal(),
		launches: map[string][]*launch{},
	}
	if m.managers, err = client.New(config); err != nil {
		return nil, err
	}
	m.managers.Patience = 0 // Running work outlives a loss of quorum.
	if m.nodes, err = client.NewNodes(config.CA, config.Token); err != nil {
		return nil, err
	}
	answer, err := m.managers.Master().Register(ctx, &pb.RegisterRequest{})
	if err != nil {
		return nil, fenced(err)
	}
	app, err := api.ParseAppID(answer.GetApplication())
	m.Attempt = api.AttemptID{App: app, Number: answer.GetAttempt()}
	m.User, m.TaskToken = answer.GetUser(), answer.GetTaskToken()
	m.Checkpoint, m.Committing, m.EarlierNodes = answer.GetCheckpoint(), answer.GetCommitting(), answer.GetNodes()
	m.ledger = ledger.New(0)
	return m, err
}

func (m *Master) finish(ctx context.Context, failure error) error {
	request := &pb.FinishRequest{Succeeded: failure == nil, Report: m.report.Load()}
	if failure != nil {
		request.Diagnostics = api.Head(failure.Error(), api.MaxDiagnosticsBytes)
	}
	_, err := m.managers.Master().Finish(ctx, request)
	return fenced(err)
}

// SaveCheckpoint stores up to 256 KiB for later attempts, and returns once it is replicated.
func (m *Master) SaveCheckpoint(ctx context.Context, checkpoint []byte) error {
	request := &pb.SaveCheckpointRequest{Checkpoint: checkpoint, Sequence: m.checkpoints.Add(1)}
	_, err := m.managers.Master().SaveCheckpoint(ctx, request)
	return fenced(err)
}

// BeginCommit passes the point of no return, after which the application cannot be killed.
// It returns ErrFenced if a kill came first.
func (m *Master) BeginCommit(ctx context.Context) error {
	_, err := m.managers.Master().BeginCommit(ctx, &pb.BeginCommitRequest{})
	return fenced(err)
}

// ListFiles returns the application's served files on a node. It tries once.
func (m *Master) ListFiles(ctx context.Context, nodeURL string) ([]*pb.ServedFile, error) {
	listed, err := m.nodes.WithToken(m.TaskToken).At(nodeURL).ListFiles(ctx, &pb.ListFilesRequest{})
	return listed.GetFiles(), err
}

// ReleaseFiles deletes served files before the application ends, which deletes them all. It tries once.
func (m *Master) ReleaseFiles(ctx context.Context, nodeURL string, names ...string) error {
	_, err := m.nodes.WithToken(m.TaskToken).At(nodeURL).ReleaseFiles(ctx, &pb.ReleaseFilesRequest{Names: names})
	return err
}

func fenced(err error) error {
	if err != nil && api.Code(err) == connect.CodeAborted {
		return fmt.Errorf("%w: %w", ErrFenced, err)
	}
	return err
}

// signal wakes one waiter; raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait reports false if ctx ended instead.
func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}
