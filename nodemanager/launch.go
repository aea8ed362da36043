package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/keeper"
	"github.com/bobbin/bobbin/nodemanager/internal/account"
	"github.com/bobbin/bobbin/nodemanager/internal/ledger"
	"github.com/bobbin/bobbin/nodemanager/internal/localize"
)

const (
	// Tasks yield to daemons and masters, whose delays hold up everyone.
	taskNice = 10
	// A master reserves little CPU, but must get its turn promptly beside its tasks.
	masterWeightMilliCPU = 1000
)

// run is a container's passage through this process. Server.mu guards it.
type run struct {
	*ledger.Container
	volume *volume // nil if no disk could take it, or its disk has left the configuration
	since  time.Time
	cancel context.CancelFunc // set until the keeper has the container
	stop   *pb.Stop           // that came before then
	ending bool
	void   bool          // of an ended epoch, and so no longer in the ledger
	done   chan struct{} // closed when its exit is recorded
}

// launch is all that preparing a container needs, taken under the lock.
type launch struct {
	*pb.Launch
	ticket   *pb.Ticket
	owner    string
	managers []string
	master   bool // or a clean-up command
}

// openTicket verifies a launch's grant. The caller holds the lock.
func (s *Server) openTicket(l *pb.Launch) (*pb.Ticket, error) {
	key, err := auth.KeyOf(s.ledger.Registration.Key)
	var ticket *pb.Ticket
	if err == nil {
		ticket, err = key.OpenTicket(l.GetTicket())
	}
	switch {
	case err != nil && !s.attending:
		return nil, api.Errorf(connect.CodeUnavailable, "node %s cannot verify this grant until it has reached the leader", s.cfg.Name)
	case err != nil:
		return nil, err
	case ticket.GetNodeEpoch() != s.ledger.Registration.Epoch:
		return nil, api.Errorf(connect.CodePermissionDenied, "the grant is from before node %s was given up for lost", s.cfg.Name)
	}
	if _, err := api.ParseContainerID(ticket.GetContainer()); err != nil {
		return nil, api.Invalid(err)
	}
	return ticket, nil
}

// admit spends a verified grant, unless it is spent, and sets the container on its way. The caller holds the lock.
func (s *Server) admit(ticket *pb.Ticket, wire *pb.Launch, master bool) {
	id := ticket.GetContainer()
	if s.ledger.Spent(id) || s.ctx.Err() != nil {
		return
	}
	l := launch{Launch: wire, ticket: ticket, owner: s.ledger.Registration.Owner, master: master, managers: s.ledger.Orders.GetManagers()}
	r := &run{since: time.Now(), done: make(chan struct{}), Container: &ledger.Container{
		ID: id, Name: api.Head(wire.GetName(), api.MaxNameBytes), Resources: ticket.GetResources(),
		Indexes: s.ledger.FreeIndexes(ticket.GetResources().GetNamed()), Pins: l.files().Pins(),
	}}
	var refusal error
	if r.volume, refusal = s.pickVolume(); refusal == nil {
		r.Disk = r.volume.Dir
	}
	if wanted, free := api.ResourcesOf(r.Resources), s.capacity().Sub(s.ledger.Used); !wanted.FitsIn(free) {
		refusal = fmt.Errorf("the container needs %s, but only %s is free", wanted, free)
	}
	record := ledger.Record{Admitted: r.Container}
	if application := ledger.ApplicationOf(id); s.ledger.Applications[application].User == "" {
		record.Opened = &ledger.Application{ID: application, User: ticket.GetUser(), TaskTokenDigest: ticket.GetTaskTokenDigest()}
	}
	refusal = cmp.Or(refusal, s.ledger.Commit(record))
	ctx, cancel := context.WithCancel(s.ctx)
	r.cancel, s.runs[id] = cancel, r
	s.background(func() {
		defer cancel()
		var spec container.Spec
		if refusal == nil {
			spec, refusal = s.prepare(ctx, r, l)
		}
		s.handOver(r, spec, refusal)
	})
}

// capacity is what the administrator has set, or else the node's own figure. The caller holds the lock.
func (s *Server) capacity() api.Resources {
	if ordered := s.ledger.Orders.GetCapacity(); ordered != nil {
		return api.ResourcesOf(ordered)
	}
	return s.cfg.Capacity()
}

func (l launch) files() localize.Request {
	return localize.Request{Application: ledger.ApplicationOf(l.ticket.GetContainer()), User: l.ticket.GetUser(), Files: l.GetSpec().GetFiles()}
}

// prepare makes the work directory. Errors that are the launch's own are marked by localize.Bad.
func (s *Server) prepare(ctx context.Context, r *run, l launch) (container.Spec, error) {
	user, err := s.accounts.For(l.ticket.GetUser(), l.owner)
	if err != nil {
		return container.Spec{}, localize.Bad(err)
	}
	files := l.files()
	files.Dir, files.Account = r.volume.WorkDir(r.ID), user.Switch
	if files.Env, err = s.environment(r, l, user); err != nil {
		return container.Spec{}, localize.Bad(err)
	}
	if err := r.volume.MakeWorkDir(files.Application, r.ID, user.Switch); err != nil {
		return container.Spec{}, err
	}
	spec := container.Spec{
		ID: r.ID, Command: l.GetSpec().GetCommand(), Env: files.Env, Dir: files.Dir, Account: user.Switch, Nice: taskNice,
		Limits: container.Limits{MemoryMiB: r.Resources.GetMemoryMib(), MilliCPU: r.Resources.GetMilliCpu(), Processes: s.cfg.MaxProcesses},
		LogDir: s.logs.Dir(r.ID), LogBytes: int64(s.cfg.LogSize),
	}
	if l.master {
		spec.Nice, spec.Limits.MilliCPU = 0, max(spec.Limits.MilliCPU, masterWeightMilliCPU)
	}
	return spec, r.volume.cache.Populate(ctx, files)
}

// environment lets a launch override the usual variables, but not what the node says about the container.
func (s *Server) environment(r *run, l launch, user account.Account) ([]string, error) {
	dir := r.volume.WorkDir(r.ID)
	env := map[string]string{
		"PATH": cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"), "LANG": cmp.Or(os.Getenv("LANG"), "C.UTF-8"),
		"HOME": cmp.Or(user.Home, dir), "USER": cmp.Or(user.Name, l.ticket.GetUser()), "TMPDIR": dir,
	}
	maps.Copy(env, l.GetSpec().GetEnv())
	maps.Copy(env, l.GetSecrets())
	application := ledger.ApplicationOf(r.ID)
	if len(l.managers) == 0 {
		l.managers = s.cfg.Managers
	}
	maps.Copy(env, map[string]string{
		api.EnvApplication: application, api.EnvContainer: r.ID,
		api.EnvNode: s.cfg.Name, api.EnvNodeURL: s.cfg.URL, api.EnvHost: s.member.host,
		api.EnvMilliCPU:  strconv.FormatInt(r.Resources.GetMilliCpu(), 10),
		api.EnvMemoryMiB: strconv.FormatInt(r.Resources.GetMemoryMib(), 10),
		api.EnvServedDir: r.volume.ServedDir(application), api.EnvCAFile: s.caFile, api.EnvManagers: strings.Join(l.managers, ","),
	})
	for resource, indexes := range r.Indexes {
		env[api.EnvIndexes(resource)] = strings.ReplaceAll(strings.Trim(fmt.Sprint(indexes), "[]"), " ", ",")
	}
	variables := make([]string, 0, len(env))
	for name, value := range env {
		if name == "" || strings.Contains(name, "=") {
			return nil, fmt.Errorf("%.100q cannot be the name of an environment variable", name)
		}
		variables = append(variables, name+"="+value)
	}
	slices.Sort(variables)
	return variables, nil
}

// handOver gives a prepared container to the keeper, unless it has failed or been stopped on the way.
func (s *Server) handOver(r *run, spec container.Spec, err error) {
	s.mu.Lock()
	r.cancel = nil
	if err == nil && r.stop == nil {
		s.keeper.Start(spec)
		s.mu.Unlock()
		s.metrics.started.Inc()
		s.metrics.preparing.Observe(time.Since(r.since).Seconds())
		return
	}
	r.ending = true
	exit := &pb.Exit{Container: r.ID, Reason: r.stop.GetReason(), Message: r.stop.GetMessage()}
	switch _, bad := errors.AsType[localize.BadLaunch](err); {
	case r.stop != nil:
	case s.ctx.Err() != nil:
		exit.Reason, exit.Message = pb.ExitReason_EXIT_REASON_NODE_FAULT, restartedMessage
	case bad:
		exit.Reason, exit.Code, exit.Message = pb.ExitReason_EXIT_REASON_LAUNCH_FAILED, 127, err.Error()
	default:
		exit.Reason, exit.Message = pb.ExitReason_EXIT_REASON_NODE_FAULT, err.Error()
	}
	s.mu.Unlock()
	s.finish(r, keeper.Exit{Exit: exit})
}
