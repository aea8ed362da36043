package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
)

// jsonFlag adds --json to a command.
func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

func printJSON[T any](command *cobra.Command, value T) error {
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printList prints items as a JSON array, or as a table with a row for each.
func printList[T any](command *cobra.Command, asJSON bool, items []T, header []string, row func(T) []string) error {
	if asJSON {
		return printJSON(command, append([]T{}, items...)) // Never null.
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return printTable(command, rows)
}

// printTable aligns rows. Cells may hold users' text.
func printTable(command *cobra.Command, rows [][]string) error {
	out := bufio.NewWriter(command.OutOrStdout())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = console.Cell(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return out.Flush()
}

// resourcesView is resources in JSON output.
type resourcesView struct {
	MilliCPU  int64            `json:"milli_cpu"`
	MemoryMiB int64            `json:"memory_mib"`
	Named     map[string]int64 `json:"named,omitempty"`
}

func viewResources(r *pb.Resources) resourcesView {
	return resourcesView{r.GetMilliCpu(), r.GetMemoryMib(), r.GetNamed()}
}

// viewTime converts an API time; 0 becomes the zero time, which omitzero leaves out.
func viewTime(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// pairs writes a map as "a=1,b=2".
func pairs[V string | int64](m map[string]V) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, fmt.Sprintf("%s=%v", key, m[key]))
	}
	return strings.Join(parts, ",")
}
