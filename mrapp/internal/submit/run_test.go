package submit

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
)

func TestOnlyManySmallMapsShareCores(t *testing.T) {
	const cpu = "mapreduce.map.cpu.vcores"
	small := slices.Repeat([]engine.Split{{Size: 10_000}}, manyMaps)
	for name, c := range map[string]struct {
		plan engine.Plan
		want string
	}{
		"many":        {engine.Plan{Config: conf.Config{}, Splits: small}, "0.5"},
		"few":         {engine.Plan{Config: conf.Config{}, Splits: small[1:]}, ""},
		"one large":   {engine.Plan{Config: conf.Config{}, Splits: slices.Concat(small, []engine.Split{{Size: 2 << 20}})}, ""},
		"one unknown": {engine.Plan{Config: conf.Config{}, Splits: slices.Concat(small, []engine.Split{{}})}, ""},
		"chosen":      {engine.Plan{Config: conf.Config{cpu: "2"}, Splits: small}, "2"},
	} {
		if fitMapsToSplits(&c.plan); c.plan.Config[cpu] != c.want {
			t.Errorf("%s: maps get %q cores, want %q", name, c.plan.Config[cpu], c.want)
		}
	}
}
