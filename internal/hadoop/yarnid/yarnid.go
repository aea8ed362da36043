// Package yarnid translates Bobbin's ids and states into YARN's, and back.
package yarnid

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// mrjob only finds ids that end in exactly four digits, so the rest of a longer
// number goes into the milliseconds of the timestamp, which an epoch leaves free.
const (
	perMillisecond = 10_000
	milliseconds   = 1000
)

func numbers(id api.AppID) string {
	high := min(id.Seq/perMillisecond, milliseconds-1)
	return fmt.Sprintf("%d_%04d", id.Epoch*milliseconds+high, id.Seq-high*perMillisecond)
}

// Application returns an id such as application_1767225600000_0007.
func Application(id api.AppID) string { return "application_" + numbers(id) }

// Job returns an id such as job_1767225600000_0007.
func Job(id api.AppID) string { return "job_" + numbers(id) }

// Attempt returns an id such as appattempt_1767225600000_0007_000001.
func Attempt(id api.AttemptID) string {
	return fmt.Sprintf("appattempt_%s_%06d", numbers(id.App), id.Number)
}

// Container returns an id such as container_1767225600000_0007_01_000003.
func Container(id api.ContainerID) string {
	return fmt.Sprintf("container_%s_%02d_%06d", numbers(id.App()), id.Attempt.Number, id.Seq)
}

// Task returns an id such as task_1767225600000_0007_m_000012. kind is 'm' or 'r'.
func Task(id api.AppID, kind byte, index int) string {
	return fmt.Sprintf("task_%s_%c_%06d", numbers(id), kind, index)
}

// TaskAttempt returns an id such as attempt_1767225600000_0007_m_000012_0.
func TaskAttempt(id api.AppID, kind byte, index, attempt int) string {
	return fmt.Sprintf("attempt_%s_%c_%06d_%d", numbers(id), kind, index, attempt)
}

// parse reads an id of this kind: its application, and exactly more numbers after it.
func parse(text, kind string, more int) (app api.AppID, rest []uint32, ok bool) {
	fields := strings.Split(text, "_")
	if len(fields) != 3+more || fields[0] != kind {
		return app, nil, false
	}
	stamp, stampErr := strconv.ParseUint(fields[1], 10, 64)
	low, lowErr := strconv.ParseUint(fields[2], 10, 63)
	for _, field := range fields[3:] {
		n, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return app, nil, false
		}
		rest = append(rest, uint32(n))
	}
	app = api.AppID{Epoch: stamp / milliseconds, Seq: stamp%milliseconds*perMillisecond + low}
	return app, rest, stampErr == nil && lowErr == nil
}

// ParseApp reads an application's id, a job's id, or an id in Bobbin's own spelling.
func ParseApp(text string) (api.AppID, error) {
	for _, kind := range []string{"application", "job"} {
		if id, _, ok := parse(text, kind, 0); ok {
			return id, nil
		}
	}
	if id, err := api.ParseAppID(text); err == nil {
		return id, nil
	}
	return api.AppID{}, fmt.Errorf("%q is not an application id, such as application_1767225600000_0007", text)
}

// ParseAttempt is the inverse of [Attempt].
func ParseAttempt(text string) (api.AttemptID, error) {
	app, rest, ok := parse(text, "appattempt", 1)
	if !ok {
		return api.AttemptID{}, fmt.Errorf("%q is not an attempt id, such as appattempt_1767225600000_0007_000001", text)
	}
	return api.AttemptID{App: app, Number: rest[0]}, nil
}

// ParseContainer is the inverse of [Container].
func ParseContainer(text string) (api.ContainerID, error) {
	app, rest, ok := parse(text, "container", 2)
	if !ok {
		return api.ContainerID{}, fmt.Errorf("%q is not a container id, such as container_1767225600000_0007_01_000003", text)
	}
	return api.ContainerID{Attempt: api.AttemptID{App: app, Number: rest[0]}, Seq: rest[1]}, nil
}

// State returns YARN's name for an application's state. One that is still
// cleaning up is RUNNING, so that a tool that waits for its end finds the output's path free.
func State(state pb.ApplicationState) string {
	switch state {
	case pb.ApplicationState_APPLICATION_STATE_UNSPECIFIED:
		return "NEW"
	case pb.ApplicationState_APPLICATION_STATE_PENDING:
		return "ACCEPTED"
	case pb.ApplicationState_APPLICATION_STATE_SUCCEEDED:
		return "FINISHED"
	case pb.ApplicationState_APPLICATION_STATE_FAILED:
		return "FAILED"
	case pb.ApplicationState_APPLICATION_STATE_KILLED:
		return "KILLED"
	}
	return "RUNNING"
}

// FinalStatus returns YARN's name for how an application has ended, or UNDEFINED.
func FinalStatus(state pb.ApplicationState) string {
	if !api.Ended(state) {
		return "UNDEFINED"
	}
	return strings.ToUpper(api.Word(state))
}

// States returns all of YARN's application states, in their order.
func States() []string {
	return []string{"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}
}

// ParseState returns the states that one of YARN's, in any case, stands for.
// Some, such as NEW_SAVING, stand for none.
func ParseState(name string) ([]pb.ApplicationState, error) {
	upper := strings.ToUpper(strings.TrimSpace(name))
	if !slices.Contains(States(), upper) {
		return nil, fmt.Errorf("%q is not an application state; those are %s", name, strings.Join(States(), ", "))
	}
	var states []pb.ApplicationState
	for state := pb.ApplicationState_APPLICATION_STATE_PENDING; state <= pb.ApplicationState_APPLICATION_STATE_KILLED; state++ {
		if State(state) == upper {
			states = append(states, state)
		}
	}
	return states, nil
}

// NodeState returns YARN's name for a node's state.
func NodeState(state pb.NodeState) string {
	switch state {
	case pb.NodeState_NODE_STATE_READY:
		return "RUNNING"
	case pb.NodeState_NODE_STATE_UNHEALTHY:
		return "UNHEALTHY"
	case pb.NodeState_NODE_STATE_DRAINING:
		return "DECOMMISSIONING"
	case pb.NodeState_NODE_STATE_DRAINED:
		return "DECOMMISSIONED"
	case pb.NodeState_NODE_STATE_LOST:
		return "LOST"
	}
	return "NEW"
}

// NodeStates returns all of YARN's node states.
func NodeStates() []string {
	return []string{"NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN"}
}

// Node returns a node's id, which in YARN is its host and port.
func Node(node *pb.Node) string {
	if u, err := url.Parse(node.GetUrl()); err == nil && u.Host != "" {
		return u.Host
	}
	return node.GetName()
}

// Type returns an application's type, such as MAPREDUCE.
func Type(app *pb.Application) string { return strings.ToUpper(cmp.Or(app.GetKind(), "YARN")) }
