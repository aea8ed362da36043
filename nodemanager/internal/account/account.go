// Package account decides as which Unix account a user's containers run.
package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/container"
)

const (
	firstOrdinaryUID = 1000
	nobodyUID        = 65534
	cacheTime        = time.Minute
	lookupTimeout    = 10 * time.Second
)

// Account is who a container runs as.
type Account struct {
	Name, Home string
	// Switch is the identity to take; nil keeps the node's own.
	Switch *container.Account
}

// Policy is what the operator allows.
type Policy struct {
	// SystemAccounts may run containers although they are root or system accounts.
	SystemAccounts []string
	// OneTrustDomain lets a node that is not root run every user's containers, under its own account.
	OneTrustDomain bool
}

// Directory resolves users. It is safe for concurrent use.
type Directory struct {
	policy Policy
	root   bool
	own    Account
	lookup func(name string) (Account, error)

	mu    sync.Mutex
	cache map[string]cached
}

type cached struct {
	Account
	at time.Time
}

// New returns the directory of this machine.
func New(policy Policy) *Directory {
	d := &Directory{policy: policy, root: os.Geteuid() == 0, lookup: lookup, cache: map[string]cached{}}
	d.own = Account{Name: os.Getenv("USER"), Home: os.Getenv("HOME")}
	if current, err := user.Current(); err == nil {
		d.own = Account{Name: current.Username, Home: cmp.Or(d.own.Home, current.HomeDir)}
	}
	return d
}

// OwnerOnly reports whether the node refuses everyone but the cluster's owner.
func (d *Directory) OwnerOnly() bool { return !d.root && !d.policy.OneTrustDomain }

// For returns the account for a user's containers in owner's cluster, or says why there is none.
func (d *Directory) For(name, owner string) (Account, error) {
	switch {
	case d.OwnerOnly() && name != owner:
		return Account{}, fmt.Errorf("this node does not run as root, so it runs only the applications of the cluster's owner, %s; "+
			"run it as root, or set one_trust_domain in its configuration", owner)
	case !d.root, name == owner && owner == d.own.Name:
		return d.own, nil
	}
	account, err := d.cached(name)
	if err != nil {
		return Account{}, err
	}
	uid := account.Switch.UID
	if (uid < firstOrdinaryUID || uid == nobodyUID) && name != owner && !slices.Contains(d.policy.SystemAccounts, name) {
		return Account{}, fmt.Errorf("%s (uid %d) is a system account on this node; to allow it, list it under system_accounts in the node's configuration", name, uid)
	}
	return account, nil
}

func (d *Directory) cached(name string) (Account, error) {
	d.mu.Lock()
	entry := d.cache[name]
	d.mu.Unlock()
	if time.Since(entry.at) < cacheTime {
		return entry.Account, nil
	}
	account, err := d.lookup(name)
	if err != nil {
		return Account{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cache[name] = cached{account, time.Now()}
	return account, nil
}

// lookup asks the C library's tools, which also know LDAP and SSSD; os/user without cgo reads only /etc/passwd.
func lookup(name string) (Account, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	entry, err := exec.CommandContext(ctx, "getent", "passwd", name).Output()
	exit, _ := errors.AsType[*exec.ExitError](err)
	if err != nil && (exit == nil || exit.ExitCode() != 2) { // Status 2 is "not found".
		return Account{}, fmt.Errorf("look up the account %s: %w", name, err)
	}
	// getent takes a number for a uid, which must not let the user "1001" be someone else.
	fields := strings.Split(strings.TrimSpace(string(entry)), ":")
	if len(fields) != 7 || fields[0] != name {
		return Account{}, fmt.Errorf("the user %s has no account on this node", name)
	}
	groups, err := exec.CommandContext(ctx, "id", "-G", name).Output()
	if err != nil {
		return Account{}, fmt.Errorf("look up the groups of %s: %w", name, err)
	}
	var ids []uint32
	for _, text := range append(fields[2:4:4], strings.Fields(string(groups))...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return Account{}, fmt.Errorf("look up the account %s: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	return Account{Name: name, Home: fields[5], Switch: &container.Account{UID: ids[0], GID: ids[1], Groups: ids[2:]}}, nil
}
