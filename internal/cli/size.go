package cli

import (
	"cmp"
	"maps"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/internal/units"
)

// sizeFlags is an amount of resources as flags or TOML keys give it.
type sizeFlags struct {
	CPU       units.CPU        `toml:"cpu,omitempty"`
	Memory    units.Memory     `toml:"memory,omitempty"`
	Resources map[string]int64 `toml:"resources,omitempty"`
}

// register adds the flags; whose completes their help, as in "each command gets".
func (s *sizeFlags) register(flags *pflag.FlagSet, whose string) {
	flags.Var(&s.CPU, "cpu", "the cores that "+whose)
	flags.Var(&s.Memory, "memory", "the memory that "+whose)
	flags.StringToInt64Var(&s.Resources, "resource", nil, "a named resource that "+whose+", as `NAME=COUNT`")
}

// over returns base with the amounts that were given replaced.
func (s *sizeFlags) over(base api.Resources) api.Resources {
	named := map[string]int64{}
	maps.Copy(named, base.Named)
	maps.Copy(named, s.Resources)
	return api.Resources{MilliCPU: cmp.Or(int64(s.CPU), base.MilliCPU), MemoryMiB: cmp.Or(int64(s.Memory), base.MemoryMiB), Named: named}
}
