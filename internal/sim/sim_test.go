package sim

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first seed")
	seeds     = flag.Uint64("seeds", 500, "how many seeds to run")
	trace     = flag.Bool("trace", false, "print the history of the first seed, and run no other")
)

func TestSeeds(t *testing.T) {
	if *trace {
		if _, err := Run(*firstSeed, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	total, failures := Stats{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		stats, err := Run(seed, nil)
		if err != nil {
			t.Errorf("%v\nreplay it with: go test ./internal/sim -run Seeds -trace -first %d", err, seed)
			if failures++; failures == 10 {
				t.FailNow()
			}
		}
		for what, count := range stats {
			total[what] += count
		}
	}
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[what], what)
	}
	for _, what := range []string{
		"job ended succeeded", "job ended failed", "job ended killed", "entries lost in a failover", "snapshot restored", "node lost",
		"container preempted", "map output lost", "winners recovered", "master fenced", "commit finished by a successor",
	} {
		if total[what] == 0 && *seeds >= 500 {
			t.Errorf("no seed reached %q", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(30) {
		var first, second strings.Builder
		_, firstErr := Run(seed, &first)
		_, secondErr := Run(seed, &second)
		if first.Len() == 0 || first.String() != second.String() || (firstErr == nil) != (secondErr == nil) {
			t.Errorf("seed %d gave two histories", seed)
		}
	}
}
