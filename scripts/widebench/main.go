// Command widebench looks for cliffs. It times Bobbin alone, on awkward inputs, every format and codec, other
// storage, and a crowded cluster, each beside a plain case, and checks that the answers agree. Run it from the repository's top:
//
//	scripts/storage-suite.sh go run ./scripts/widebench [--only sort,count,formats,codecs,crowd] [--runs 3]
//
// Without the script around it, S3 and HDFS are left out.
package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/scripts/internal/rig"
)

const crowdName = "crowd"

func main() { rig.Main("widebench", run) }

func run(ctx context.Context, scratch string) (err error) {
	names := []string{"sort", "count", "formats", "codecs", crowdName}
	b := &bench{scratch: scratch}
	only := pflag.StringSlice("only", names, "the families to run")
	match := pflag.String("match", "", "run only the rows whose titles match this regular expression, and each family's first")
	pflag.IntVar(&b.runs, "runs", 3, "timings of each large input; a small one gets three times as many")
	megabytes := pflag.Int("size", 500, "of the large inputs, in MB")
	pflag.Parse()
	wanted, err := regexp.Compile(*match)
	if err != nil || b.runs < 1 || *megabytes < 1 || slices.ContainsFunc(*only, func(name string) bool { return !slices.Contains(names, name) }) {
		return console.Usagef("--only takes any of %s, --match a regular expression, and --runs and --size at least 1", strings.Join(names, ", "))
	}
	b.plain.Dir, b.tls.Dir = filepath.Join(scratch, "plain"), filepath.Join(scratch, "tls")
	defer func() { err = errors.Join(err, b.plain.Down(), b.tls.Down()) }()
	if err := b.start(ctx); err != nil {
		return err
	}
	sizes := []*size{newSize(100_000, 3*b.runs), newSize(*megabytes*1_000_000, b.runs)}
	fmt.Printf("| Case | 100 kB | %d MB |\n|---|---|---|\n", *megabytes)
	for _, f := range families() {
		if !slices.Contains(*only, f.name) {
			continue
		}
		f.trials = slices.Concat(f.trials[:1], slices.DeleteFunc(f.trials[1:], func(t trial) bool {
			return !wanted.MatchString(t.title) || !available(t.place)
		}))
		if err := b.printFamily(ctx, f, sizes); err != nil {
			return err
		}
	}
	if slices.Contains(*only, crowdName) {
		return crowd(ctx, b.plain)
	}
	return nil
}

// printFamily gives each time's ratio to that of the family's first trial, which is in bold.
func (b *bench) printFamily(ctx context.Context, f family, sizes []*size) error {
	first := make([]time.Duration, len(sizes))
	for n, t := range f.trials {
		row := []string{t.title}
		for i, s := range sizes {
			took, err := b.measure(ctx, t, s)
			if err != nil {
				return fmt.Errorf("%s, on %d bytes: %w", t.title, s.bytes, err)
			}
			if row = append(row, rig.Seconds(took)); n == 0 {
				row[0], first[i] = "**"+t.title+"**", took
			} else {
				row[i+1] += fmt.Sprintf(" (%.1fx)", took.Seconds()/first[i].Seconds())
			}
		}
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
	return nil
}
