// Package container describes one container: a tree of processes with an
// account, limits, logs and exactly one exit. It also says why a program did
// not start. Package keeper runs containers, and package logs stores what they print.
package container

// Spec is all that the keeper needs to run a container whose work directory is ready.
type Spec struct {
	ID      string   `json:"id"`
	Command []string `json:"command"`
	Env     []string `json:"env"` // all of it, as NAME=value
	Dir     string   `json:"dir"`
	Account *Account `json:"account,omitempty"` // nil is the keeper's own
	Limits  Limits   `json:"limits"`
	Nice    int      `json:"nice,omitempty"` // added to the keeper's niceness

	LogDir   string `json:"log_dir"`   // made at the first output
	LogBytes int64  `json:"log_bytes"` // kept of each stream
}

// Account is a Unix identity.
type Account struct {
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`
}

// Limits bound a container's whole process tree. Zero means no limit.
type Limits struct {
	MemoryMiB int64 `json:"memory_mib"` // real memory, not address space or file cache
	MilliCPU  int64 `json:"milli_cpu"`  // its weight when CPUs are contended; needs cgroups
	Processes int64 `json:"processes"`  // threads included; needs cgroups
}

// Isolation is how a keeper enforces limits.
type Isolation string

// The kinds of isolation, from the strongest.
const (
	Cgroup2  Isolation = "cgroup2"
	Cgroup1  Isolation = "cgroup1"
	Sampling Isolation = "sampling"
)
