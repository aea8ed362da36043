// Package shell is the master behind `bobbin shell`: it runs a command in each of N containers.
package shell

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	// Role is the argument that makes an executable the shell's master. See RunMaster.
	Role = "__shell-master"
	// PlanFile is where the master finds its encoded Plan.
	PlanFile = "shell-plan.json"
	// MaxCount is the most commands in one application.
	MaxCount = 10_000
	// MaxGang is the most commands in a gang, whose hosts must fit in one environment variable.
	MaxGang = 2_000
)

// What each command finds in its environment, beside what every container does.
const (
	EnvRank  = "BOBBIN_RANK" // from 0
	EnvCount = "BOBBIN_COUNT"
	EnvTry   = "BOBBIN_TRY"   // from 1
	EnvHosts = "BOBBIN_HOSTS" // by rank, separated by commas; only in a gang, since otherwise peers may not exist yet
)

// The counter that holds the exit status of the command that failed the application.
const (
	counterGroup  = "shell"
	counterStatus = "EXIT_STATUS"
)

// Plan is what to run.
type Plan struct {
	Launch    *pb.LaunchSpec `json:"-"`
	Count     int
	Resources api.Resources
	// Gang starts all the commands together, and all again if one fails.
	Gang bool
	// Retries is how often a command, or a gang, may fail and run again.
	Retries int
	// Secrets names the master's environment variables that the commands get too.
	Secrets []string
}

// A plan is read only by the executable that wrote it, so it needs no version.
type encodedPlan struct {
	Plan
	Launch []byte
}

// Encode returns the content of PlanFile.
func (p Plan) Encode() ([]byte, error) {
	launch, err := proto.Marshal(p.Launch)
	if err != nil {
		return nil, fmt.Errorf("the command and its environment must be UTF-8: %w", err)
	}
	return json.Marshal(encodedPlan{p, launch})
}

func decodePlan(data []byte) (Plan, error) {
	var encoded encodedPlan
	if err := json.Unmarshal(data, &encoded); err != nil {
		return Plan{}, err
	}
	encoded.Plan.Launch = new(pb.LaunchSpec)
	return encoded.Plan, proto.Unmarshal(encoded.Launch, encoded.Plan.Launch)
}

const namePrefix = "rank "

func name(rank int) string { return namePrefix + strconv.Itoa(rank) }

// IsCommand reports whether a container with this name runs a command, and not the master.
func IsCommand(name string) bool { return strings.HasPrefix(name, namePrefix) }

// ExitStatus returns the status of the command that failed an application, or 0 if none did.
func ExitStatus(report *pb.Report) int {
	for _, counter := range report.GetCounters() {
		if counter.GetGroup() == counterGroup && counter.GetName() == counterStatus {
			return int(counter.GetValue())
		}
	}
	return 0
}
