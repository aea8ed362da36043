package nodemanager

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/keeper"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
	"github.com/bobbin/bobbin/nodemanager/internal/ledger"
)

// commit records what must take effect whether or not it can be stored.
// Until it is, the node is unhealthy and starts nothing. The caller holds the lock.
func (s *Server) commit(record ledger.Record) {
	if err := s.ledger.Commit(record); err != nil {
		s.rest(fmt.Sprintf("cannot write the journal: %v", err))
	}
}

// stop ends a container, or voids its grant if it has not started. The caller holds the lock.
func (s *Server) stop(stop *pb.Stop) {
	id := stop.GetContainer()
	if r := s.runs[id]; r != nil {
		s.stopRun(r, stop)
	} else if _, err := api.ParseContainerID(id); err == nil && !s.ledger.Reporting(id) {
		s.commit(ledger.Record{Exited: &pb.Exit{Container: id, Reason: stop.GetReason(), Message: stop.GetMessage()}})
		s.announce()
	}
}

func (s *Server) stopRun(r *run, stop *pb.Stop) {
	if r.cancel == nil {
		s.keeper.Stop(stop)
	} else if r.stop == nil {
		r.stop = stop
		r.cancel()
	}
}

// closeApplication voids an ended application's grants and removes its files. The caller holds the lock.
func (s *Server) closeApplication(application string) {
	if _, err := api.ParseAppID(application); err != nil {
		return
	}
	s.commit(ledger.Record{Closed: []string{application}})
	for _, r := range s.runs {
		if ledger.ApplicationOf(r.ID) == application {
			s.stopRun(r, &pb.Stop{Container: r.ID, Reason: pb.ExitReason_EXIT_REASON_RELEASED, Message: "its application has ended"})
		}
	}
	s.background(func() { s.removeApplication(application) })
}

func (s *Server) removeApplication(application string) {
	for _, v := range s.volumes {
		s.remove(container.RemoveAll, filepath.Join(v.Dir, application))
	}
	s.announce()
}

// void kills and drops all that the node holds of an epoch that has ended. The caller holds the lock, and then commits the new one.
func (s *Server) void() {
	if s.ledger.Registration.Epoch != 0 {
		s.log.Warn("the managers had given the node up for lost; dropping its containers and served files", "containers", len(s.runs))
	}
	for _, r := range s.runs {
		s.stopRun(r, &pb.Stop{Container: r.ID, Reason: pb.ExitReason_EXIT_REASON_NODE_LOST, Message: "the managers had given its node up for lost"})
		r.void = true
	}
	for _, v := range s.volumes {
		v.DiscardAll()
		s.background(func() { s.tidyVolume(v) })
	}
}

// finish records and reports an exit, and then cleans up. The caller has set r.ending, and does not hold the lock.
func (s *Server) finish(r *run, ended keeper.Exit) {
	exit := ended.Exit
	// A disk that is blamed below answers for itself, so what a container prints cannot take the node out.
	faulty := exit.GetReason() == pb.ExitReason_EXIT_REASON_NODE_FAULT && exit.GetMessage() != restartedMessage
	s.blameDisk(r, exit)
	exit.Message = api.Head(exit.GetMessage(), api.MaxDiagnosticsBytes)
	// The index comes first, so that the container is never missing from a listing of logs.
	indexErr := s.logs.Add(&pb.ContainerLog{Container: r.ID, Name: r.Name, StdoutBytes: ended.StdoutBytes, StderrBytes: ended.StderrBytes, Exit: exit})

	s.mu.Lock()
	if faulty {
		s.rest(exit.GetMessage())
	}
	if !r.void {
		s.commit(ledger.Record{Exited: exit})
	}
	delete(s.runs, r.ID)
	close(r.done)
	s.keeper.Forget(r.ID)
	closed := s.ledger.Closed(ledger.ApplicationOf(r.ID))
	s.mu.Unlock()
	s.announce()

	s.metrics.exited(exit)
	s.log.Debug("a container ended", "container", r.ID, "how", api.DescribeExit(exit), "log_error", indexErr)
	if closed {
		s.removeApplication(ledger.ApplicationOf(r.ID))
	} else if r.volume != nil {
		s.remove(disks.RemoveWorkDir, r.volume.WorkDir(r.ID))
	}
}

// exitProbePatience keeps a disk that hangs from holding back an exit.
const exitProbePatience = 5 * time.Second

// blameDisk turns a failure into the node's fault if the container's disk was full or broken during
// its life. It probes before the clean-up, which may free the space.
func (s *Server) blameDisk(r *run, exit *pb.Exit) {
	reason := exit.GetReason()
	failed := reason == pb.ExitReason_EXIT_REASON_EXITED && exit.GetCode() != 0 || reason == pb.ExitReason_EXIT_REASON_LAUNCH_FAILED
	if r.volume == nil || !failed && reason != pb.ExitReason_EXIT_REASON_NODE_FAULT {
		return
	}
	problem := r.volume.Problem()
	if problem == nil {
		probed := make(chan error, 1)
		go func() { probed <- r.volume.Probe() }()
		select {
		case problem = <-probed:
		case <-time.After(exitProbePatience):
		}
	}
	if !failed {
		return
	}
	switch {
	case problem != nil:
	case r.volume.FailedSince(r.since):
		problem = fmt.Errorf("%s was full or broken while it ran", r.volume.Dir)
	case reportsFullDisk(exit.GetStderrTail(), r.volume.Dir):
		problem = fmt.Errorf("%s ran out of space", r.volume.Dir)
	default:
		return
	}
	exit.Reason, exit.Message = pb.ExitReason_EXIT_REASON_NODE_FAULT, fmt.Sprintf("%v (the container: %s)", problem, api.DescribeExit(exit))
}

// reportsFullDisk catches a container that removed its own files before it exited, and so left no other sign.
func reportsFullDisk(stderr, dir string) bool {
	for line := range strings.Lines(stderr) {
		if strings.Contains(line, dir+"/") && strings.Contains(strings.ToLower(line), "no space left on device") {
			return true
		}
	}
	return false
}

// restTime keeps a node that fails every launch from drawing all the cluster's work.
const restTime = 3 * time.Second

// rest takes the node out for a moment. The caller holds the lock.
func (s *Server) rest(cause string) {
	if time.Now().After(s.faultUntil) {
		s.fault = cause
		s.log.Warn("the node takes no containers for a moment", "cause", cause)
	}
	s.faultUntil = time.Now().Add(restTime)
	s.announce()
}
