package nodemanager

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/nodemanager/internal/disks"
	"github.com/bobbin/bobbin/nodemanager/internal/localize"
)

const (
	probeInterval = time.Second
	tidyInterval  = time.Minute
)

// volume is a work directory with its cache.
type volume struct {
	*disks.Disk
	cache *localize.Cache
}

func (s *Server) openVolumes() {
	for _, dir := range s.cfg.WorkDirs {
		v := &volume{Disk: s.state}
		if dir != s.cfg.StateDir {
			v.Disk = disks.New(dir, int64(s.cfg.MinFree))
			_ = v.Probe() // Its problem becomes the node's status.
		}
		v.cache = localize.New(localize.Options{
			Dir: v.CacheDir(), MaxBytes: int64(s.cfg.CacheSize), Download: s.member.download,
			Pinned: func() map[string]bool { return s.pinned(v) },
			Looked: func(hit bool) { s.metrics.looked(hit) },
		})
		s.volumes = append(s.volumes, v)
	}
}

func (s *Server) pinned(v *volume) map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned := map[string]bool{}
	for _, r := range s.runs {
		for _, pin := range r.Pins {
			pinned[pin] = pinned[pin] || r.volume == v
		}
	}
	return pinned
}

// pickVolume takes the healthy disks in turn. The caller holds the lock.
func (s *Server) pickVolume() (*volume, error) {
	for range s.volumes {
		s.nextVolume = (s.nextVolume + 1) % len(s.volumes)
		if v := s.volumes[s.nextVolume]; v.Problem() == nil {
			return v, nil
		}
	}
	return nil, errors.New(s.diskProblem())
}

// diskProblem says why the disks allow no container: the state directory has failed, or every work directory has.
func (s *Server) diskProblem() string {
	if err := s.state.Problem(); err != nil {
		return err.Error()
	}
	var problems []string
	for _, v := range s.volumes {
		err := v.Problem()
		if err == nil {
			return ""
		}
		problems = append(problems, err.Error())
	}
	return strings.Join(problems, "; ")
}

// unhealthy says why the node takes no containers, or nothing.
func (s *Server) unhealthy() string {
	problem := s.diskProblem()
	s.mu.Lock()
	defer s.mu.Unlock()
	if problem == "" && time.Now().Before(s.faultUntil) {
		problem = "resting after a fault: " + s.fault
	}
	return api.Head(problem, api.MaxDiagnosticsBytes)
}

// status claims to be serving until the node drains, so that a drain cannot end before the node has looked.
func (s *Server) status() *pb.NodeStatus {
	status := &pb.NodeStatus{Unhealthy: s.unhealthy(), Serving: true}
	s.mu.Lock()
	if !s.ledger.Orders.GetDraining() {
		s.mu.Unlock()
		return status
	}
	applications := slices.Collect(maps.Keys(s.ledger.Applications))
	s.mu.Unlock()
	status.Serving = slices.ContainsFunc(applications, func(application string) bool { return len(s.servedFiles(application)) > 0 })
	return status
}

// every calls work after each probeInterval. Due says that its longer interval has passed, as it has at the first call.
func (s *Server) every(work func(due bool)) {
	s.workers.Go(func() {
		for last := (time.Time{}); s.pause(probeInterval); {
			due := time.Since(last) > tidyInterval
			if due {
				last = time.Now()
			}
			work(due)
		}
	})
}

// startUpkeep gives each job its own goroutine, so that a disk that hangs delays nothing else.
func (s *Server) startUpkeep() {
	for _, v := range s.volumes {
		s.every(s.prober(v.Disk))
		s.every(func(due bool) {
			if due || v.cache.Bytes() > int64(s.cfg.CacheSize) || errors.Is(v.Problem(), disks.ErrFull) {
				s.tidyVolume(v)
			}
		})
	}
	s.every(s.prober(s.state))
	s.every(func(bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keeper.Flush()
		s.announce() // A rest may be over.
		if err := s.ledger.Repair(); err != nil {
			s.rest("cannot write the journal: " + err.Error())
		}
	})
	s.every(func(due bool) {
		if due || s.logs.Due() {
			total, err := s.logs.Collect(time.Now(), s.holds)
			s.metrics.logBytes.Set(float64(total))
			s.warn("cannot remove old logs", err)
		}
	})
	s.every(func(due bool) {
		if due {
			s.warn("cannot renew the certificate yet", s.member.renew(s.ctx, time.Now()))
		}
	})
}

func (s *Server) prober(disk *disks.Disk) func(bool) {
	var last string
	return func(bool) {
		var problem string
		if err := disk.Probe(); err != nil {
			problem = err.Error()
		}
		switch problem {
		case last:
			return
		case "":
			s.log.Info("a disk is in use again", "dir", disk.Dir)
		default:
			s.log.Warn("a disk is out of use until it recovers", "cause", problem)
		}
		last = problem
	}
}

func (s *Server) tidyVolume(v *volume) {
	if v.Ours() {
		s.warn("cannot clean a work directory", v.Sweep(s.holds))
		s.warn("cannot trim the cache", v.cache.Trim(v.Problem() != nil))
	}
}

// holds reports whether an application or a container is live on the node.
func (s *Server) holds(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, open := s.ledger.Applications[id]
	return open || s.runs[id] != nil
}

func (s *Server) warn(message string, err error) {
	if err != nil && s.ctx.Err() == nil {
		s.log.Warn(message, "cause", err)
	}
}
