package submit

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

func TestOnlyManySmallTasksShareCores(t *testing.T) {
	const maps, reduces = "mapreduce.map.cpu.vcores", "mapreduce.reduce.cpu.vcores"
	small, large := slices.Repeat([]engine.Split{{Size: 10_000}}, manyTasks), []engine.Split{{Size: 100 << 20}}
	for name, c := range map[string]struct {
		plan engine.Plan
		want string
	}{
		"many maps":       {engine.Plan{Config: conf.Config{}, Splits: small, Reducers: 1}, "0.5,"},
		"many reducers":   {engine.Plan{Config: conf.Config{}, Splits: large, Reducers: 100}, ",0.5"},
		"few maps":        {engine.Plan{Config: conf.Config{}, Splits: small[1:]}, ","},
		"large tasks":     {engine.Plan{Config: conf.Config{}, Splits: slices.Concat(small, large), Reducers: 50}, ","},
		"unknown sizes":   {engine.Plan{Config: conf.Config{}, Splits: slices.Concat(small, []engine.Split{{}}), Reducers: 100}, ","},
		"a user's choice": {engine.Plan{Config: conf.Config{maps: "2"}, Splits: small, Reducers: 100}, "2,0.5"},
	} {
		fitTasksToInput(&c.plan)
		if got := c.plan.Config[maps] + "," + c.plan.Config[reduces]; got != c.want {
			t.Errorf("%s: maps and reducers get %q cores, want %q", name, got, c.want)
		}
	}
}
