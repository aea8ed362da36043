package ui

import (
	"fmt"
	"html/template"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/units"
)

func formatters() template.FuncMap {
	return template.FuncMap{
		"word":      api.Word,
		"ended":     api.Ended,
		"role":      api.ManagerRole,
		"exit":      api.DescribeExit,
		"elapsed":   console.Elapsed,
		"comma":     humanize.Comma,
		"gauges":    gauges,
		"resources": func(r *pb.Resources) string { return api.ResourcesOf(r).String() },
		"size":      func(bytes int64) string { return units.Size(bytes).String() },
		"percent":   func(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) },
		"instant":   func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) },
	}
}

// gauge is the use of one resource against a limit.
type gauge struct {
	Name, Used, Limit string
	Fraction          float64
}

// gauges returns CPU, memory, and each named resource of the limit. A limit of 0 is shown as none.
func gauges(used, limit *pb.Resources) []gauge {
	measure := func(name string, used, limit int64, format func(int64) string) gauge {
		if limit == 0 {
			return gauge{Name: name, Used: format(used)}
		}
		return gauge{name, format(used), format(limit), float64(used) / float64(limit)}
	}
	all := []gauge{
		measure("CPU", used.GetMilliCpu(), limit.GetMilliCpu(), api.FormatCPU),
		measure("Memory", used.GetMemoryMib(), limit.GetMemoryMib(), api.FormatMiB),
	}
	for _, name := range slices.Sorted(maps.Keys(limit.GetNamed())) {
		all = append(all, measure(name, used.GetNamed()[name], limit.GetNamed()[name], humanize.Comma))
	}
	return all
}
