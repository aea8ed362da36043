package keeper

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/container"
	"github.com/bobbin/bobbin/container/internal/proctree"
	"github.com/bobbin/bobbin/container/logs"
)

// The test binary is also the keeper, and a container that maps and touches memory.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == Role:
		if err := Main(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case len(os.Args) == 3 && os.Args[1] == "__supervised":
		panic(Exec(Options{Dir: os.Args[2], NoCgroups: true}))
	case len(os.Args) == 5 && os.Args[1] == "__memory":
		useMemory(os.Args[2], os.Args[3], os.Args[4] == "hold")
	default:
		m.Run()
	}
}

func useMemory(reserveMiB, touchMiB string, hold bool) {
	reserve, _ := strconv.Atoi(reserveMiB)
	touch, _ := strconv.Atoi(touchMiB)
	memory, err := syscall.Mmap(-1, 0, reserve<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	if err != nil {
		panic(err)
	}
	for i := 0; i < touch<<20; i += 4096 {
		memory[i] = 1
	}
	fmt.Println("touched")
	if hold {
		time.Sleep(time.Hour)
	}
	runtime.KeepAlive(memory)
}

type rig struct {
	*Client
	t       testing.TB
	dir     string
	options Options
	count   int
	exits   map[string]Exit
}

func newRig(t testing.TB, options Options) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), options: options, exits: map[string]Exit{}}
	r.options.Dir = filepath.Join(r.dir, strings.Repeat("long", 30), "keeper") // Too long for a socket's address.
	t.Cleanup(func() {
		if err := Kill(r.options.Dir); err != nil {
			t.Error(err)
		}
		if log, _ := os.ReadFile(filepath.Join(r.options.Dir, "log")); strings.Contains(string(log), "DATA RACE") || t.Failed() {
			t.Errorf("the keeper's log:\n%s", log)
		}
	})
	r.connect()
	return r
}

func (r *rig) connect() {
	r.t.Helper()
	client, err := Connect(r.options)
	if err != nil {
		r.t.Fatal(err)
	}
	r.Client = client
	r.t.Cleanup(func() { _ = client.Close() })
}

// eachIsolation runs a test with sampling, and with cgroups where the machine allows them.
func eachIsolation(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("sampling", func(t *testing.T) { test(t, newRig(t, Options{NoCgroups: true})) })
	t.Run("cgroups", func(t *testing.T) {
		r := newRig(t, Options{})
		if r.Greeting.Isolation == container.Sampling {
			t.Skip(r.Greeting.WhySampling)
		}
		t.Log(r.Greeting.Isolation)
		test(t, r)
	})
}

func (r *rig) spec(command ...string) container.Spec {
	r.count++
	id := "c" + strconv.Itoa(r.count)
	return container.Spec{
		ID: id, Command: command, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: r.dir,
		Limits: container.Limits{MemoryMiB: 256, MilliCPU: 1000, Processes: 512},
		LogDir: filepath.Join(r.dir, id), LogBytes: 1 << 20,
	}
}

func (r *rig) shell(script string) container.Spec { return r.spec("sh", "-c", script) }

func (r *rig) exit(spec container.Spec) *pb.Exit {
	r.t.Helper()
	for r.exits[spec.ID].Exit == nil {
		exit, err := r.NextExit()
		if err != nil {
			r.t.Fatal(err)
		}
		r.exits[exit.Exit.GetContainer()] = exit
	}
	return r.exits[spec.ID].Exit
}

func (r *rig) run(spec container.Spec) *pb.Exit {
	r.t.Helper()
	r.Start(spec)
	return r.exit(spec)
}

func (r *rig) stdout(spec container.Spec) string {
	r.t.Helper()
	piece, err := logs.Read(spec.LogDir, logs.Stdout, 0, 1<<20)
	if err != nil {
		r.t.Fatal(err)
	}
	return string(piece.Data)
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	if !await(2*time.Minute, done) {
		r.t.Fatalf("gave up waiting until %s", what)
	}
}

// pids waits for a container to print count process ids.
func (r *rig) pids(spec container.Spec, count int) (pids []int) {
	r.t.Helper()
	r.until("it has printed its process ids", func() bool { return strings.Count(r.stdout(spec), "\n") >= count })
	for word := range strings.FieldsSeq(r.stdout(spec)) {
		pid, err := strconv.Atoi(word)
		if err != nil {
			r.t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	return pids
}

func alive(pid int) bool {
	process, exists := proctree.Stat(pid)
	return exists && !process.Zombie
}

func (r *rig) assertGone(pids []int) {
	r.t.Helper()
	for _, pid := range pids {
		if alive(pid) {
			r.t.Errorf("process %d is still alive", pid)
		}
	}
}

// detach prints the ids of a plain child, and of two orphans in sessions of their own with no environment.
const detach = `sleep 600 & echo $!
for i in 1 2; do (setsid env -i sh -c 'echo $$; echo >>ready; exec sleep 600' &); done
until [ "$(cat ready 2>/dev/null | wc -l)" -eq 2 ]; do sleep 0.01; done; rm ready
`
