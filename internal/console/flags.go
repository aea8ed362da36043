package console

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/units"
)

// ClusterUsage is the help text of --cluster.
const ClusterUsage = "client configuration file or local cluster's directory, as a `PATH` (default $BOBBIN_CLUSTER, ~/.config/bobbin, /etc/bobbin)"

// SubmitFlags are the flags of every command that submits an application.
type SubmitFlags struct {
	Name, Queue, RunID string
	Priority           int32
	TimeLimit          units.Duration
	Labels             map[string]string
	Tags               []string
	Detach             bool
}

// Register adds the flags to a set.
func (f *SubmitFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Name, "name", "", "the application's `NAME` in listings")
	flags.StringVar(&f.Queue, "queue", "", "the `QUEUE` to run in (default \""+api.DefaultQueue+"\")")
	flags.StringVar(&f.RunID, "run-id", "", "a retry with the same `KEY` joins the live or succeeded run")
	flags.Int32Var(&f.Priority, "priority", 0, "within the queue, a higher `N` goes first")
	flags.Var(&f.TimeLimit, "time-limit", "fail the application after it has run this long")
	flags.StringToStringVar(&f.Labels, "label", nil, "run only on nodes with the label `KEY=VALUE`")
	flags.StringSliceVar(&f.Tags, "tag", nil, "a free `TAG` for listings")
	flags.BoolVar(&f.Detach, "detach", false, "print the application's id and return at once")
}

// Apply puts the flags that were given into a spec.
func (f *SubmitFlags) Apply(spec *pb.ApplicationSpec) {
	spec.Name, spec.Queue = cmp.Or(f.Name, spec.Name), cmp.Or(f.Queue, spec.Queue)
	spec.RunId, spec.Priority = cmp.Or(f.RunID, spec.RunId), cmp.Or(f.Priority, spec.Priority)
	spec.TimeLimitMs = cmp.Or(time.Duration(f.TimeLimit).Milliseconds(), spec.TimeLimitMs)
	spec.Tags = append(spec.Tags, f.Tags...)
	if len(f.Labels) > 0 {
		spec.NodeLabels = f.Labels
	}
}

// FlagError makes a parsing error a usage error, and suggests a flag for a mistyped one.
func FlagError(flags *pflag.FlagSet, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return WithStatus(err, StatusUsage)
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return Usagef("%w%s", err, api.Suggest("--"+cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), names))
}
