// Command schedbench measures how fast three real managers grant containers,
// through the real API, to simulated masters on simulated nodes. Run it from
// the module's root:
//
//	go run ./scripts/schedbench [-nodes 5000,10000] [-json]
//
// For each number of nodes it starts a fresh cluster, and then:
//
//  1. fills it, with every application wanting more;
//  2. ends the oldest containers as fast as they are granted again, and counts grants;
//  3. frees a tenth of it, and times asks that arrive at half that rate while containers end at the same rate.
//
// Nodes and masters have connections of their own, and a node reports each exit in a message of its own.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bobbin/bobbin/scripts/internal/rig"
)

type settings struct {
	bobbin               string
	queues, apps, slots  int
	wave, inFlight, rate int
	duration             time.Duration
}

// result is one row of the table.
type result struct {
	Nodes        int     `json:"nodes"`
	Containers   int     `json:"containers"`
	Grants       float64 `json:"grants_per_second"`
	LeaderCPU    float64 `json:"leader_cpu_microseconds_per_grant"`
	FollowerCPU  float64 `json:"followers_cpu_microseconds_per_grant"`
	GeneratorCPU float64 `json:"generator_cpu_microseconds_per_grant"`
	AskRate      float64 `json:"asked_per_second"`
	P50          float64 `json:"ask_to_grant_p50_ms"`
	P99          float64 `json:"ask_to_grant_p99_ms"`
	IdleMiB      float64 `json:"idle_daemon_mib"`
	LoadedMiB    float64 `json:"loaded_manager_mib"`
}

func main() { rig.Main("schedbench", run) }

func run(ctx context.Context, scratch string) (err error) {
	var s settings
	sizes := flag.String("nodes", "5000,10000", "the numbers of nodes to measure with")
	asJSON := flag.Bool("json", false, "print JSON")
	flag.StringVar(&s.bobbin, "bobbin", "", "the bobbin program; by default it is built")
	flag.IntVar(&s.queues, "queues", 50, "leaf queues")
	flag.IntVar(&s.apps, "apps", 500, "applications")
	flag.IntVar(&s.slots, "slots", 20, "containers that a node holds")
	flag.IntVar(&s.inFlight, "in-flight", 4000, "containers that have ended and wait to be granted again, at full load")
	flag.IntVar(&s.wave, "wave", 25, "containers in each timed ask")
	flag.IntVar(&s.rate, "rate", 0, "containers asked for each second while asks are timed; by default half of the full load")
	flag.DurationVar(&s.duration, "duration", 10*time.Second, "of each measurement")
	flag.Parse()
	if min(s.queues, s.apps, s.slots, s.inFlight, s.wave) < 1 || s.duration <= 0 {
		return errors.New("every count must be at least 1, and the duration above 0")
	}
	debug.SetGCPercent(800) // A collection of the generator's own would count as the managers' delay.
	if s.bobbin == "" {
		if s.bobbin, err = rig.Build(ctx, "./cmd/bobbin", scratch); err != nil {
			return err
		}
	}
	var results []result
	for i, size := range strings.Split(*sizes, ",") {
		nodes, err := strconv.Atoi(size)
		if err != nil || nodes < 1 {
			return fmt.Errorf("-nodes takes counts such as 5000,10000, not %q", *sizes)
		}
		r, err := measure(ctx, &s, filepath.Join(scratch, fmt.Sprint("cluster", i)), nodes)
		if err != nil {
			return fmt.Errorf("with %d nodes: %w", nodes, err)
		}
		results = append(results, r)
	}
	if *asJSON {
		return json.NewEncoder(os.Stdout).Encode(results)
	}
	return printTable(&s, results)
}

func printTable(s *settings, results []result) error {
	fmt.Printf("Three managers, %d queues, %d applications. A timed ask is for %d containers.\n",
		s.queues, s.apps, s.wave)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODES\tCONTAINERS\tGRANTS/S\tCPU µs/GRANT: LEADER, FOLLOWERS, LOAD\tASKED/S\tP50 ms\tP99 ms\tIDLE MiB\tLOADED MiB")
	for _, r := range results {
		fmt.Fprintf(table, "%d\t%d\t%.0f\t%.1f, %.1f, %.1f\t%.0f\t%.1f\t%.1f\t%.0f\t%.0f\n", r.Nodes, r.Containers, r.Grants,
			r.LeaderCPU, r.FollowerCPU, r.GeneratorCPU, r.AskRate, r.P50, r.P99, r.IdleMiB, r.LoadedMiB)
	}
	return table.Flush()
}
