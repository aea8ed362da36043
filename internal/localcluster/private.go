package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/internal/applogs"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/nodemanager"
	"github.com/bobbin/bobbin/resourcemanager"
)

// RunRole runs the daemons' helper that the command line names, and exits. It returns if it names none.
// A program that may start a private cluster calls it first.
func RunRole() { nodemanager.RunHelper() }

// private is one manager and one node inside this process, on a temporary directory.
type private struct {
	client *client.Client
	stderr io.Writer
	undo   []func() error // in the order of doing
}

func startPrivate(ctx context.Context, stderr io.Writer) (*private, error) {
	if runtime.GOOS != "linux" {
		return nil, errNotLinux
	}
	p := &private{stderr: stderr}
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.close(false))
	}
	return p, nil
}

func (p *private) start(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "bobbin-private-")
	if err != nil {
		return err
	}
	p.undo = append(p.undo, func() error { return container.RemoveAll(dir) })
	var listeners [2]net.Listener
	for i := range listeners {
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
		p.undo = append(p.undo, func() error { _ = listeners[i].Close(); return nil }) // Its daemon may have done so.
	}
	if err := writePrivate(dir, listeners[0].Addr().String(), listeners[1].Addr().String()); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: slog.LevelError}))

	managerConfig, err := config.LoadManager(filepath.Join(dir, config.ManagerFile))
	if err != nil {
		return err
	}
	manager, err := resourcemanager.Start(managerConfig, resourcemanager.Options{Log: log, Listener: listeners[0], Ephemeral: true})
	if err != nil {
		return err
	}
	p.undo = append(p.undo, manager.Close)

	nodeConfig, err := config.LoadNode(filepath.Join(dir, config.NodeFile), nil)
	if err != nil {
		return err
	}
	node, err := nodemanager.Start(nodeConfig, nodemanager.Options{Log: log, Listener: listeners[1], EphemeralDir: dir})
	if err != nil {
		return err
	}
	p.undo = append(p.undo, node.Close)

	// A request that the node could never hold is refused only once the node is known.
	clientConfig, err := client.Load(dir)
	if err != nil {
		return err
	}
	if err := (&daemon{role: nodeRole, id: nodeConfig.Name, url: nodeConfig.URL}).awaitReady(ctx, clientConfig, readyPatience); err != nil {
		return err
	}
	p.client, err = client.New(clientConfig)
	return err
}

func writePrivate(dir, managerAddress, nodeAddress string) error {
	// An ephemeral manager has no peers, and opens no Raft port.
	founder := config.Peer{ID: "m1", URL: "http://" + managerAddress, RaftAddress: managerAddress}
	plan, err := config.NewPlan("", []config.Peer{founder})
	if err != nil {
		return err
	}
	files, err := plan.Manager(founder, "data")
	if err != nil {
		return err
	}
	files.Add(".", plan.Node(config.Node{
		Name: "local", URL: "http://" + nodeAddress, StateDir: "state", Memory: max(config.DefaultMemory(), minNodeMemory),
	}))
	files.Add(".", plan.Client())
	return files.WriteScratch(dir)
}

func (p *private) close(keepLogs bool) error {
	var err error
	if keepLogs {
		err = p.keepLogs(context.Background())
	}
	for _, undo := range slices.Backward(p.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// keepLogs saves the logs of the failed applications in a directory that outlives the cluster.
func (p *private) keepLogs(ctx context.Context) error {
	failed, err := p.client.ListApplications(ctx, &pb.ListApplicationsRequest{
		States: []pb.ApplicationState{pb.ApplicationState_APPLICATION_STATE_FAILED},
	})
	if err != nil {
		return err
	}
	var logs []*pb.ContainerLog
	for _, app := range failed.GetApplications() {
		listed, err := p.client.ListLogs(ctx, &pb.ListLogsRequest{Application: app.GetId()})
		if err != nil {
			return err
		}
		logs = append(logs, listed.GetLogs()...)
	}
	if !slices.ContainsFunc(logs, func(log *pb.ContainerLog) bool { return log.GetStdoutBytes()+log.GetStderrBytes() > 0 }) {
		return nil
	}
	dir, err := os.MkdirTemp("", "bobbin-logs-")
	if err != nil {
		return err
	}
	if dir, err = localpath.Abs(dir); err != nil {
		return err
	}
	store := storage.New(storage.Env{})
	defer store.Close()
	if _, err := applogs.Gather(ctx, p.client, logs, store, storage.Local(dir)); err != nil {
		return fmt.Errorf("keep the logs: %w", err)
	}
	fmt.Fprintf(p.stderr, "the private cluster is gone; its containers' logs are kept in %s\n", dir)
	return nil
}
