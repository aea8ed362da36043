package nodemanager

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container/keeper"
	"github.com/bobbin/bobbin/internal/config"
)

// A launch's secrets are never stored, so one that a restart interrupts cannot be resumed.
const restartedMessage = "its NodeManager or keeper was restarted before it could run to its end"

// adopt makes a run for each container that the ledger remembers.
func (s *Server) adopt() {
	for id, c := range s.ledger.Containers {
		r := &run{Container: c, since: time.Now(), done: make(chan struct{})}
		if i := slices.IndexFunc(s.volumes, func(v *volume) bool { return v.Dir == c.Disk }); i >= 0 {
			r.volume = s.volumes[i]
		}
		s.runs[id] = r
	}
}

func keeperOptions(cfg config.Node, options Options) keeper.Options {
	return keeper.Options{
		Dir: keeperDir(cfg.StateDir), NoCgroups: cfg.NoCgroups, Supervised: options.ExternalKeeper, RemoveWhenAbandoned: options.EphemeralDir,
	}
}

// connectKeeper finds or starts the keeper, and settles where it and the ledger differ.
func (s *Server) connectKeeper() error {
	connected, err := keeper.Connect(keeperOptions(s.cfg, s.options))
	if err != nil {
		return err
	}
	greeting := connected.Greeting
	s.log.Info("connected to the keeper", "pid", greeting.PID, "isolation", greeting.Isolation, "containers", len(greeting.Containers))
	if greeting.WhySampling != "" {
		s.log.Info("memory is sampled, and CPU and processes are not limited", "cause", greeting.WhySampling)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		_ = connected.Close() // The server's end is the error to report.
		return s.ctx.Err()
	}
	s.keeper = connected
	kept := map[string]bool{}
	for _, id := range greeting.Containers {
		if kept[id] = true; s.runs[id] == nil {
			connected.Stop(&pb.Stop{Container: id, Reason: pb.ExitReason_EXIT_REASON_NODE_LOST})
		}
	}
	for id, r := range s.runs {
		if !kept[id] && r.cancel == nil {
			s.ended(keeper.Exit{Exit: &pb.Exit{Container: id, Reason: pb.ExitReason_EXIT_REASON_NODE_FAULT, Message: restartedMessage}})
		}
	}
	return nil
}

// ended takes an exit for a container that the keeper had, or should have had. The caller holds the lock.
func (s *Server) ended(exit keeper.Exit) {
	switch r := s.runs[exit.Exit.GetContainer()]; {
	case r == nil:
		s.keeper.Forget(exit.Exit.GetContainer())
	case !r.ending:
		r.ending = true
		s.background(func() { s.finish(r, exit) })
	}
}

// watchKeeper takes exits from the keeper, and replaces a keeper that dies.
func (s *Server) watchKeeper() {
	for {
		exit, err := s.keeper.NextExit() // Only this goroutine changes s.keeper from now on.
		if err == nil {
			s.mu.Lock()
			s.ended(exit)
			s.mu.Unlock()
			continue
		}
		if s.ctx.Err() != nil {
			return
		}
		s.log.Error("the keeper is gone, and its containers with it; starting another", "cause", err)
		s.metrics.keeperDeaths.Inc()
		_ = s.keeper.Close() // It is broken already.
		for err = s.connectKeeper(); err != nil; err = s.connectKeeper() {
			s.mu.Lock()
			s.rest(err.Error())
			s.mu.Unlock()
			if !s.pause(restTime / 3) {
				return
			}
		}
	}
}
