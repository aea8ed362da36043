package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin/bobbin/api"
)

const maxMembers = 7

// Members returns the latest configuration, which may not be committed yet.
func (r *Replica) Members() []Member { return members(r.raft) }

func members(running *raft.Raft) []Member {
	var list []Member
	for _, server := range running.GetConfiguration().Configuration().Servers {
		list = append(list, Member{ID: string(server.ID), Address: string(server.Address), Voter: server.Suffrage == raft.Voter})
	}
	return list
}

// mustFound reports whether this member has to write the group's first configuration.
func (r *Replica) mustFound() (bool, error) {
	others := slices.DeleteFunc(slices.Clone(r.config.Founders), func(m Member) bool { return m.ID == r.config.ID })
	if used, err := r.stores.used(); used || err != nil {
		return false, err
	}
	found := len(others) < len(r.config.Founders)
	for status := range r.probeAll(context.Background(), others) {
		if status.Instances[r.config.ID] != "" {
			return false, fmt.Errorf("manager %[1]s has been a member, but %[2]s is empty, so it has forgotten how it voted: "+
				"run `bobbin manager remove %[1]s`, start it again, then run `bobbin manager add`", r.config.ID, r.config.Dir)
		}
		_, member := status.Instances[r.config.ID]
		found = found && (member || status.LastIndex == 0)
	}
	return found, nil
}

// Add makes a running manager a member, waits until it has caught up, and gives
// it a vote. It also moves a member to a new address. It is safe to repeat.
func (r *Replica) Add(ctx context.Context, id, address, url string) error {
	r.membership.Lock()
	defer r.membership.Unlock()
	current := r.Members()
	at := slices.IndexFunc(current, func(m Member) bool { return m.ID == id })
	status, err := r.Probe(ctx, address)
	switch {
	case err != nil:
		return api.Errorf(connect.CodeFailedPrecondition, "no manager of this cluster answers at %s; start it first: %w", address, err)
	case status.ID != id || status.URL != url:
		return api.Errorf(connect.CodeFailedPrecondition, "the manager at %s is %s with the URL %s, not %s with %s", address, status.ID, status.URL, id, url)
	case at < 0 && len(current) >= maxMembers:
		return api.Errorf(connect.CodeFailedPrecondition, "the cluster has %d managers, which is its limit; remove one first", len(current))
	case at < 0 && status.LastIndex > 0:
		return api.Errorf(connect.CodeFailedPrecondition, "manager %s has a log of its own; stop it, empty its data directory, and start it again", id)
	case at >= 0 && !slices.Contains([]string{"", status.Instance}, r.fsm.machine.Instances()[id]):
		return api.Errorf(connect.CodeFailedPrecondition, "manager %s is a member with another data directory; remove it first", id)
	}
	server, target := raft.ServerID(id), raft.ServerAddress(address)
	if err := await(ctx, func() error { return r.raft.AddNonvoter(server, target, 0, 0).Error() }); err != nil {
		return err
	}
	for goal := r.raft.LastIndex(); status.LastIndex < goal; {
		if !pause(ctx, 20*time.Millisecond) {
			return context.Cause(ctx)
		}
		status, _ = r.Probe(ctx, address) // It may be busy with a snapshot.
	}
	return await(ctx, func() error { return r.raft.AddVoter(server, target, 0, 0).Error() })
}

// Remove takes a member out, unless that would leave no majority that answers. It is safe to repeat.
func (r *Replica) Remove(ctx context.Context, id string) error {
	r.membership.Lock()
	defer r.membership.Unlock()
	answering := r.Statuses(ctx)
	voters, up := 0, 0
	for _, m := range r.Members() {
		if m.Voter && m.ID != id {
			if voters++; answering[m.ID].ID != "" {
				up++
			}
		}
	}
	if up <= voters/2 {
		return api.Errorf(connect.CodeFailedPrecondition,
			"without %s, %d of %d voting managers would be up, which is no majority; bring one back or add one first", id, up, voters)
	}
	return await(ctx, func() error { return r.raft.RemoveServer(raft.ServerID(id), 0, 0).Error() })
}

// Recover makes a stopped member the only one of its group. Every entry in its log counts as committed.
func Recover(config Config, machine Machine) error {
	if _, err := os.Stat(filepath.Join(config.Dir, logFile)); err != nil {
		return fmt.Errorf("there is nothing to recover: %w", err)
	}
	stores, err := openStores(config)
	if err != nil {
		return err
	}
	if _, err := stores.claim(config.ID); err != nil {
		return errors.Join(err, stores.close())
	}
	_, transport := raft.NewInmemTransport(raft.ServerAddress(config.Address))
	adapter := newFSM(machine, newMetrics(prometheus.NewRegistry()))
	err = raft.RecoverCluster(raftConfig(config), adapter, stores.log, stores.stable, stores.snapshots, transport,
		configuration([]Member{{ID: config.ID, Address: config.Address}}))
	return errors.Join(err, stores.close())
}
