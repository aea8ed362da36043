package scheduler

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

var rewrite = flag.Bool("rewrite", false, "write each scenario's output into its file")

// TestScenarios runs testdata/*.txt. A case is commands, a line of "----", and
// what they print; a blank line ends it. The scheduler runs after each case,
// and whenever it asks to be woken during a wait. Sizes are CORES/GIB[/GPUS].
//
//	reset
//	queue PATH [weight=] [guaranteed=] [max=] [user-max=] [submitters=] [grace=]   (then: apply)
//	node NAME SIZE [host=] [rack=] [labels=k:v] [closed] [owner-only]
//	remove-node NAME
//	submit APP [queue=] [user=] [priority=] [master=] [largest=] [gang=] [labels=] [avoid=]
//	ask APP TOTAL [id=] [size=] [priority=] [gang] [nodes=] [racks=] [avoid=] [labels=]
//	end APP COUNT [node=]  |  end-preempted  |  finish APP  |  wait DURATION  |  why APP  |  queues
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { runScenario(t, file) })
	}
}

func runScenario(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	s := &scenario{t: t}
	s.run("reset", arguments{})
	var rewritten []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		commands, want, _ := strings.Cut(block+"\n", "----\n")
		s.out.Reset()
		for line := range strings.Lines(commands) {
			if words := strings.Fields(line); words[0] != "#" {
				s.run(words[0], parseArguments(t, words[1:]))
			}
		}
		s.schedule("")
		if got := s.out.String(); got != want && !*rewrite {
			t.Fatalf("%s----\ngot:\n%swant:\n%s", commands, got, want)
		}
		rewritten = append(rewritten, commands+"----\n"+s.out.String())
	}
	if *rewrite {
		if err := os.WriteFile(file, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

type scenario struct {
	*cluster
	t         *testing.T
	out       strings.Builder
	names     []string // of applications, by sequence number
	configs   []*pb.QueueConfig
	preempted []api.ContainerID
}

func (s *scenario) id(name string) api.AppID { return appID(slices.Index(s.names, name)) }

func (s *scenario) run(command string, args arguments) {
	name := args.text("0")
	switch command {
	case "reset":
		s.cluster, s.names, s.configs, s.preempted = newCluster(s.t), nil, nil, nil
	case "queue":
		s.configs = append(s.configs, &pb.QueueConfig{
			Path: name, Weight: args.number("weight"), Guaranteed: args.size("guaranteed", api.Resources{}).Proto(),
			Max: args.size("max", api.Resources{}).Proto(), UserMax: args.size("user-max", api.Resources{}).Proto(),
			Submitters: args.list("submitters"), PreemptionGraceMs: args.duration("grace").Milliseconds(),
		})
	case "apply":
		if queues, err := NewQueues(s.configs); !s.refused(err) {
			s.SetQueues(queues)
		}
		s.configs = nil
	case "node":
		s.SetNode(Node{
			Name: name, Host: args.text("host"), Rack: args.text("rack"), Labels: args.labels(),
			Capacity: args.size("1", core), Closed: args.has("closed"), OwnerOnly: args.has("owner-only"),
		})
	case "remove-node":
		s.RemoveNode(name)
	case "submit":
		s.submit(name, args)
	case "ask":
		s.ask(name, args)
	case "end":
		s.end(int(args.number("1")), func(c Container) bool {
			return c.ID.App() == s.id(name) && c.Role == Task && c.Node == cmp.Or(args.text("node"), c.Node)
		})
	case "end-preempted":
		s.end(-1, func(c Container) bool { return slices.Contains(s.preempted, c.ID) })
	case "finish":
		s.RemoveApp(s.id(name))
	case "wait":
		s.wait(args.duration("0"))
	case "why":
		s.schedule("")
		for _, w := range s.Waits(s.id(name)) {
			fmt.Fprintf(&s.out, "%s: %d waiting (%s): %s; %s\n", name, w.GetContainers(), api.Word(w.GetReason()), w.GetCause(), w.GetRemedy())
		}
	case "queues":
		s.schedule("")
		for _, q := range s.ListQueues() {
			fmt.Fprintf(&s.out, "%s: %s; %d running, %d pending\n",
				q.GetConfig().GetPath(), api.ResourcesOf(q.GetUsed()), q.GetRunningContainers(), q.GetPendingContainers())
		}
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *scenario) refused(err error) bool {
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		fmt.Fprintf(&s.out, "refused (%s): %s\n", refusal.Code(), refusal.Message())
	}
	return err != nil
}

func (s *scenario) submit(name string, args arguments) {
	s.names = append(s.names, name)
	a := AppOf(s.id(name), cmp.Or(args.text("user"), "ann"), &pb.ApplicationSpec{
		Queue: args.text("queue"), Priority: int32(args.number("priority")), NodeLabels: args.labels(),
		MasterResources:  args.size("master", tinyMaster).Proto(),
		LargestContainer: args.size("largest", core).Proto(), LargestGang: uint32(args.number("gang")),
	})
	if !s.refused(s.tree.CheckSubmit(a.Queue, a.User, false)) && !s.refused(s.CheckApp(a)) {
		s.AddApp(a)
		s.Want(a.ID, Master, args.list("avoid"))
		s.schedule("")
	}
}

func (s *scenario) ask(name string, args arguments) {
	spec := &pb.Ask{
		Id: cmp.Or(uint64(args.number("id")), 1), Total: uint32(args.number("1")), Resources: args.size("size", core).Proto(),
		Priority: int32(args.number("priority")), Gang: args.has("gang"), NodeLabels: args.labels(),
		PreferNodes: args.list("nodes"), PreferRacks: args.list("racks"), AvoidNodes: args.list("avoid"),
	}
	if !s.refused(s.CheckAsk(s.id(name), spec, 0)) {
		s.SetAsk(s.id(name), spec, 0)
	}
}

func (s *scenario) wait(d time.Duration) {
	start := s.now
	for wake := s.schedule(""); !wake.IsZero() && !wake.After(start.Add(d)); {
		s.now = wake
		wake = s.schedule(fmt.Sprintf("after %s, ", wake.Sub(start)))
	}
	s.now = start.Add(d)
}

// schedule prints a line for each ask that got containers, and for each preemption.
func (s *scenario) schedule(prefix string) time.Time {
	plan := s.settle()
	audit(s.t, s.Scheduler)
	var order []string
	counts := map[string]map[string]int{}
	for _, c := range plan.Grants {
		what := s.names[c.ID.App().Seq]
		if c.Role == Master {
			what += " master"
		} else if c.Ask > 1 {
			what += fmt.Sprintf(" ask %d", c.Ask)
		}
		if counts[what] == nil {
			order, counts[what] = append(order, what), map[string]int{}
		}
		counts[what][c.Node]++
	}
	for _, what := range order {
		var parts []string
		for _, node := range slices.Sorted(maps.Keys(counts[what])) {
			parts = append(parts, fmt.Sprintf("%d on %s", counts[what][node], node))
		}
		fmt.Fprintf(&s.out, "%s%s: %s\n", prefix, what, strings.Join(parts, ", "))
	}
	for _, p := range plan.Preempt {
		s.preempted = append(s.preempted, p.Container)
		fmt.Fprintf(&s.out, "%s%s container %d on %s has %s: %s\n",
			prefix, s.names[p.Container.App().Seq], p.Container.Seq, s.container(p.Container).node.Name, p.Grace, p.Message)
	}
	return plan.Wake
}

// arguments holds each word under its position, its key, or itself.
type arguments struct {
	t      *testing.T
	values map[string]string
}

func parseArguments(t *testing.T, words []string) arguments {
	args := arguments{t, map[string]string{}}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		args.values[key] = value
	}
	for i, word := range words {
		args.values[strconv.Itoa(i)] = word
	}
	return args
}

func (a arguments) text(key string) string { return a.values[key] }

func (a arguments) has(key string) bool { _, ok := a.values[key]; return ok }

func (a arguments) list(key string) []string {
	return strings.FieldsFunc(a.text(key), func(r rune) bool { return r == ',' })
}

func (a arguments) parse(text string) float64 {
	number, err := strconv.ParseFloat(cmp.Or(text, "0"), 64)
	if err != nil {
		a.t.Fatal(err)
	}
	return number
}

func (a arguments) number(key string) float64 { return a.parse(a.text(key)) }

func (a arguments) duration(key string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(a.text(key), "0"))
	if err != nil {
		a.t.Fatal(err)
	}
	return d
}

func (a arguments) size(key string, fallback api.Resources) api.Resources {
	if !a.has(key) {
		return fallback
	}
	parts := strings.Split(a.text(key)+"//", "/")
	return trimmed(api.Resources{
		MilliCPU: int64(a.parse(parts[0])*1000 + 0.5), MemoryMiB: int64(a.parse(parts[1]) * 1024),
		Named: map[string]int64{"gpu": int64(a.parse(parts[2]))},
	})
}

func (a arguments) labels() map[string]string {
	labels := map[string]string{}
	for _, pair := range a.list("labels") {
		key, value, _ := strings.Cut(pair, ":")
		labels[key] = value
	}
	return labels
}
