package client

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// shunFor is how long followers are disbelieved when they name a leader that
// has just been silent: they may not have noticed yet, and each try costs seconds.
const shunFor = time.Second

// leaderFinder keeps the best guess at the leader.
type leaderFinder struct {
	mu       sync.Mutex
	managers []*url.URL
	current  *url.URL
	trouble  map[string]trouble // by host and port
}

type trouble struct {
	cause        string
	shunnedUntil time.Time
}

func newLeaderFinder(urls []string) (*leaderFinder, error) {
	finder := &leaderFinder{trouble: map[string]trouble{}}
	if err := finder.setManagers(urls); err != nil {
		return nil, err
	}
	finder.current = finder.managers[0]
	return finder, nil
}

func (f *leaderFinder) setManagers(urls []string) error {
	if len(urls) == 0 {
		return errors.New("no manager's URL was given")
	}
	managers := make([]*url.URL, len(urls))
	for i, text := range urls {
		var err error
		if managers[i], err = ParseURL(text); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.managers = managers
	return nil
}

func (f *leaderFinder) guess() *url.URL {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

// served records that a manager answered as the leader.
func (f *leaderFinder) served() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.trouble)
}

// failed records that a manager did not answer.
func (f *leaderFinder) failed(manager *url.URL, err error) {
	found := trouble{cause: err.Error(), shunnedUntil: time.Now().Add(shunFor)}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno == syscall.ECONNREFUSED {
		found = trouble{cause: errno.Error()}
	}
	f.leave(manager, found, nil)
}

// redirected records that a manager is not the leader; hint is whom it named, if anyone.
func (f *leaderFinder) redirected(manager *url.URL, hint string) {
	leader, err := ParseURL(hint)
	if err != nil {
		f.leave(manager, trouble{cause: "it is up, but knows no leader; a majority of the managers must be up and reach each other"}, nil)
		return
	}
	f.leave(manager, trouble{cause: "it follows " + hint}, leader)
}

// leave moves the guess on from a manager, unless a concurrent call has done so already.
func (f *leaderFinder) leave(manager *url.URL, why trouble, leader *url.URL) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.trouble[manager.Host] = why
	if f.current.Host != manager.Host {
		return
	}
	if leader != nil && !f.shunned(leader) {
		if f.index(leader) < 0 {
			f.managers = append(f.managers, leader)
		}
		f.current = leader
		return
	}
	at := f.index(manager)
	for step := 1; step <= len(f.managers); step++ {
		if f.current = f.managers[(at+step)%len(f.managers)]; !f.shunned(f.current) {
			return
		}
	}
	f.current = f.managers[(at+1)%len(f.managers)]
}

func (f *leaderFinder) index(manager *url.URL) int {
	return slices.IndexFunc(f.managers, func(u *url.URL) bool { return u.Host == manager.Host })
}

func (f *leaderFinder) shunned(manager *url.URL) bool {
	return time.Now().Before(f.trouble[manager.Host].shunnedUntil)
}

// troubles says what each manager last did.
func (f *leaderFinder) troubles() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var parts []string
	for _, manager := range f.managers {
		if found, ok := f.trouble[manager.Host]; ok {
			parts = append(parts, fmt.Sprintf("%s (%s)", manager, found.cause))
		}
	}
	return strings.Join(parts, ", ")
}
