package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api"
)

// describeLimit writes only the dimensions that a limit has.
func describeLimit(limit api.Resources) string { return limit.Within(limit) }

func describeBatch(size api.Resources, gang int64) string {
	if gang == 1 {
		return "a container of " + size.String()
	}
	return fmt.Sprintf("a gang of %d containers of %s", gang, size)
}

func describeLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, fmt.Sprintf("%.200q", key+"="+labels[key]))
	}
	if len(pairs) == 1 {
		return "the label " + pairs[0]
	}
	return "the labels " + someOf(pairs)
}

// someOf lists the first few names.
func someOf(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func plural(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
