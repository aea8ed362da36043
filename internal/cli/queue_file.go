package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/api/tomlfile"
	"github.com/bobbin/bobbin/internal/units"
)

type queueFile struct {
	Version int          `toml:"version"`
	Queues  []queueEntry `toml:"queue"`
}

// queueEntry has pointers where the API would read a written zero as "not set", which is never what its writer meant.
type queueEntry struct {
	Path            string          `toml:"path"`
	Weight          *float64        `toml:"weight,omitempty"`
	Guaranteed      *sizeFlags      `toml:"guaranteed,omitempty,inline"`
	Max             *sizeFlags      `toml:"max,omitempty,inline"`
	UserMax         *sizeFlags      `toml:"user_max,omitempty,inline"`
	Submitters      *[]string       `toml:"submitters,omitempty"`
	PreemptionGrace *units.Duration `toml:"preemption_grace,omitempty"`
}

func readQueueFile(path string) ([]*pb.QueueConfig, error) {
	var file queueFile
	if err := tomlfile.Read(path, &file); err != nil {
		return nil, err
	}
	if len(file.Queues) == 0 {
		return nil, fmt.Errorf("%s has no [[queue]]; a cluster needs at least one", path)
	}
	configs := make([]*pb.QueueConfig, len(file.Queues))
	for i, entry := range file.Queues {
		if entry.Path == "" {
			return nil, fmt.Errorf("%s: [[queue]] number %d has no path", path, i+1)
		}
		var err error
		if configs[i], err = entry.config(); err != nil {
			return nil, fmt.Errorf("%s: queue %q: %w", path, entry.Path, err)
		}
	}
	return configs, nil
}

func (e *queueEntry) config() (*pb.QueueConfig, error) {
	config := &pb.QueueConfig{Path: e.Path, Guaranteed: amountOf(e.Guaranteed), Max: amountOf(e.Max), UserMax: amountOf(e.UserMax)}
	if e.Weight != nil {
		if config.Weight = *e.Weight; config.GetWeight() == 0 {
			return nil, errors.New("its weight must be above 0; one such as 0.001 gives it only what others leave")
		}
	}
	if e.Submitters != nil {
		if config.Submitters = *e.Submitters; len(config.GetSubmitters()) == 0 {
			return nil, errors.New(`its list of submitters is empty; name some, write ["*"] for everyone, or leave it out for its parent's`)
		}
	}
	if e.PreemptionGrace != nil {
		config.PreemptionGraceMs = max(time.Duration(*e.PreemptionGrace).Milliseconds(), 1)
	}
	for _, limit := range []*pb.Resources{config.GetMax(), config.GetUserMax()} {
		for _, name := range slices.Sorted(maps.Keys(limit.GetNamed())) {
			if limit.GetNamed()[name] == 0 {
				return nil, fmt.Errorf("a limit of 0 %s is not supported: a limit is at least 1, and one that is left out is unlimited", name)
			}
		}
	}
	return config, nil
}

func amountOf(size *sizeFlags) *pb.Resources {
	if size == nil {
		return nil
	}
	return size.over(api.Resources{}).Proto()
}

func sizeOf(amount *pb.Resources) *sizeFlags {
	if api.ResourcesOf(amount).IsZero() {
		return nil
	}
	return &sizeFlags{CPU: units.CPU(amount.GetMilliCpu()), Memory: units.Memory(amount.GetMemoryMib()), Resources: amount.GetNamed()}
}

func writeQueueFile(out io.Writer, queues []*pb.Queue) error {
	file := queueFile{Version: tomlfile.Version}
	for _, q := range queues {
		config := q.GetConfig()
		entry := queueEntry{
			Path: config.GetPath(), Guaranteed: sizeOf(config.GetGuaranteed()), Max: sizeOf(config.GetMax()), UserMax: sizeOf(config.GetUserMax()),
		}
		if config.GetWeight() != 0 {
			entry.Weight = &config.Weight
		}
		if len(config.GetSubmitters()) > 0 {
			entry.Submitters = &config.Submitters
		}
		if ms := config.GetPreemptionGraceMs(); ms != 0 {
			entry.PreemptionGrace = new(units.Duration(time.Duration(ms) * time.Millisecond))
		}
		file.Queues = append(file.Queues, entry)
	}
	return toml.NewEncoder(out).Encode(file)
}
