package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

func job(ctx context.Context, env Env, args []string) error {
	const usage = "mapred job -list [all] | -status ID | -kill ID | -counter ID GROUP NAME"
	return clusterCommand(ctx, env, args, usage, func(s session, o options) error {
		switch {
		case o.has("list"):
			return s.listJobs(len(o["list"]) > 0)
		case len(o["status"]) == 1:
			return s.jobStatus(o["status"][0])
		case len(o["kill"]) == 1:
			return s.killJob(o["kill"][0])
		case len(o["counter"]) == 3:
			return s.printCounter(o["counter"][0], o["counter"][1], o["counter"][2])
		}
		return errUsage
	})
}

func jobState(app *pb.Application) string {
	if final := yarnid.FinalStatus(app.GetState()); final != "UNDEFINED" {
		return final
	}
	if app.GetState() == pb.ApplicationState_APPLICATION_STATE_PENDING {
		return "PREP"
	}
	return "RUNNING"
}

func (s session) listJobs(all bool) error {
	states := liveStates
	if all {
		states = yarnid.States()
	}
	apps, err := s.applications(states)
	if err != nil {
		return err
	}
	apps = slices.DeleteFunc(apps, func(app *pb.Application) bool { return yarnid.Type(app) != "MAPREDUCE" })
	const row = "%23s\t%20s\t%10s\t%14v\t%12s\t%12s\t%10v\t%15v\n"
	fmt.Fprintf(s.Stdout, "Total jobs:%d\n", len(apps))
	fmt.Fprintf(s.Stdout, row, "JobId", "JobName", "State", "StartTime", "UserName", "Queue", "Priority", "UsedContainers")
	for _, app := range apps {
		fmt.Fprintf(s.Stdout, row, yarnid.Job(appID(app.GetId())), console.Cell(app.GetName()), jobState(app), app.GetSubmittedMs(),
			app.GetUser(), app.GetQueue(), app.GetPriority(), app.GetRunningContainers())
	}
	return nil
}

func (s session) jobStatus(id string) error {
	app, report, err := s.getApplication(id)
	if err != nil {
		return err
	}
	maps, reduces := phase(report.GetPhases(), "map"), phase(report.GetPhases(), "reduce")
	fmt.Fprintf(s.Stdout, "\nJob: %s\nJob Tracking URL : %s\nNumber of maps: %d\nNumber of reduces: %d\n", yarnid.Job(appID(app.GetId())),
		s.trackingURL(app.GetId()), maps.GetTotal(), reduces.GetTotal())
	fmt.Fprintf(s.Stdout, "map() completion: %.2f\nreduce() completion: %.2f\nJob state: %s\nreason for failure: %s\n",
		maps.GetProgress(), reduces.GetProgress(), jobState(app), console.Cell(app.GetDiagnostics()))
	fmt.Fprintln(s.Stdout, counterBlock(report.GetCounters()))
	return nil
}

// phase returns nil, whose getters give zeros, if there is none of that name.
func phase(phases []*pb.Phase, name string) *pb.Phase {
	if i := slices.IndexFunc(phases, func(p *pb.Phase) bool { return p.GetName() == name }); i >= 0 {
		return phases[i]
	}
	return nil
}

func (s session) killJob(id string) error {
	app, _, err := s.getApplication(id)
	if err != nil {
		return err
	}
	if state := jobState(app); state != "PREP" && state != "RUNNING" {
		return fmt.Errorf("could not kill the job %s, as it has already %s", id, strings.ToLower(state))
	}
	if err := s.kill(app); err != nil {
		return err
	}
	fmt.Fprintf(s.Stdout, "Killed job %s\n", id)
	return nil
}

func (s session) printCounter(id, group, name string) error {
	_, report, err := s.getApplication(id)
	if err != nil {
		return err
	}
	var value int64
	for _, counter := range report.GetCounters() {
		if counter.GetGroup() == group && counter.GetName() == name {
			value = counter.GetValue()
		}
	}
	fmt.Fprintln(s.Stdout, value)
	return nil
}

// counterBlock lays counters out as Hadoop's client does: its own groups first, under their display names.
func counterBlock(counters []*pb.Counter) string {
	const prefix = "org.apache.hadoop.mapreduce."
	rank := map[string]int{prefix + "JobCounter": -2, prefix + "TaskCounter": -1}
	counters = slices.SortedFunc(slices.Values(counters), func(a, b *pb.Counter) int {
		return cmp.Or(rank[a.GetGroup()]-rank[b.GetGroup()], cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetName(), b.GetName()))
	})
	shown := displayNames()
	var block strings.Builder
	fmt.Fprintf(&block, "Counters: %d", len(counters))
	for i, counter := range counters {
		group, name := counter.GetGroup(), counter.GetName()
		if short, builtIn := strings.CutPrefix(group, prefix); builtIn {
			group, name = cmp.Or(shown[short], group), cmp.Or(shown[name], name)
		}
		if i == 0 || counter.GetGroup() != counters[i-1].GetGroup() {
			fmt.Fprintf(&block, "\n\t%s", console.Cell(group))
		}
		fmt.Fprintf(&block, "\n\t\t%s=%d", console.Cell(name), counter.GetValue())
	}
	return block.String()
}

// displayNames has Hadoop's, trailing spaces and all.
func displayNames() map[string]string {
	return map[string]string{
		"JobCounter":                         "Job Counters ",
		"TaskCounter":                        "Map-Reduce Framework",
		"lib.input.FileInputFormatCounter":   "File Input Format Counters ",
		"lib.output.FileOutputFormatCounter": "File Output Format Counters ",

		"TOTAL_LAUNCHED_MAPS":    "Launched map tasks",
		"TOTAL_LAUNCHED_REDUCES": "Launched reduce tasks",
		"NUM_FAILED_MAPS":        "Failed map tasks",
		"NUM_FAILED_REDUCES":     "Failed reduce tasks",
		"NUM_KILLED_MAPS":        "Killed map tasks",
		"NUM_KILLED_REDUCES":     "Killed reduce tasks",
		"MILLIS_MAPS":            "Total time spent by all map tasks (ms)",
		"MILLIS_REDUCES":         "Total time spent by all reduce tasks (ms)",
		"DATA_LOCAL_MAPS":        "Data-local map tasks",

		"MAP_INPUT_RECORDS":                "Map input records",
		"MAP_OUTPUT_RECORDS":               "Map output records",
		"MAP_OUTPUT_BYTES":                 "Map output bytes",
		"MAP_OUTPUT_MATERIALIZED_BYTES":    "Map output materialized bytes",
		"SPLIT_RAW_BYTES":                  "Input split bytes",
		"COMBINE_INPUT_RECORDS":            "Combine input records",
		"COMBINE_OUTPUT_RECORDS":           "Combine output records",
		"REDUCE_INPUT_GROUPS":              "Reduce input groups",
		"REDUCE_INPUT_RECORDS":             "Reduce input records",
		"REDUCE_OUTPUT_RECORDS":            "Reduce output records",
		"REDUCE_SHUFFLE_BYTES":             "Reduce shuffle bytes",
		"SPILLED_RECORDS":                  "Spilled Records",
		"SHUFFLED_MAPS":                    "Shuffled Maps ",
		"MERGED_MAP_OUTPUTS":               "Merged Map outputs",
		"FAILED_SHUFFLE":                   "Failed Shuffles",
		"GC_TIME_MILLIS":                   "GC time elapsed (ms)",
		"CPU_MILLISECONDS":                 "CPU time spent (ms)",
		"PHYSICAL_MEMORY_BYTES":            "Physical memory (bytes) snapshot",
		"MAP_PHYSICAL_MEMORY_BYTES_MAX":    "Peak Map Physical memory (bytes)",
		"REDUCE_PHYSICAL_MEMORY_BYTES_MAX": "Peak Reduce Physical memory (bytes)",
		"BYTES_READ":                       "Bytes Read",
		"BYTES_WRITTEN":                    "Bytes Written",
	}
}
