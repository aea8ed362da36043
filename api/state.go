package api

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/api/pb"
)

// Ended reports whether an application's state is final.
func Ended(state pb.ApplicationState) bool {
	return state >= pb.ApplicationState_APPLICATION_STATE_SUCCEEDED
}

// Word returns an enum's value as people and metrics spell it: "running", "node_lost".
func Word(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	known := values.ByNumber(value.Number())
	if known == nil {
		return "unknown"
	}
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(string(known.Name()), prefix))
}

// StateWords lists an application's states, in the order of their numbers.
func StateWords() []string {
	var words []string
	for state := 1; state < len(pb.ApplicationState_name); state++ {
		words = append(words, Word(pb.ApplicationState(state)))
	}
	return words
}

// ParseState is the inverse of Word for an application's state, in any case.
func ParseState(word string) (pb.ApplicationState, error) {
	at := slices.Index(StateWords(), strings.ToLower(word))
	if at < 0 {
		return 0, fmt.Errorf("%q is not one of %s", word, strings.Join(StateWords(), ", "))
	}
	return pb.ApplicationState(at + 1), nil
}

// ManagerRole says in a word what a manager is to its cluster.
func ManagerRole(manager *pb.Manager) string {
	switch {
	case manager.GetLeader():
		return "leader"
	case !manager.GetReachable():
		return "unreachable"
	case !manager.GetVoter():
		return "joining"
	}
	return "follower"
}

// Succeeded reports whether a container's process ended by itself with status 0.
func Succeeded(exit *pb.Exit) bool {
	return exit.GetReason() == pb.ExitReason_EXIT_REASON_EXITED && exit.GetCode() == 0
}

// Blameless reports whether the cluster ended a container, so that it should cost its work no attempt.
func Blameless(exit *pb.Exit) bool {
	return exit.GetReason() >= pb.ExitReason_EXIT_REASON_PREEMPTED
}

// DescribeExit says in a phrase how a container ended.
func DescribeExit(exit *pb.Exit) string {
	switch {
	case exit.GetMessage() != "":
		return exit.GetMessage()
	case exit.GetReason() != pb.ExitReason_EXIT_REASON_EXITED:
		return strings.ReplaceAll(Word(exit.GetReason()), "_", " ")
	case exit.GetSignal() != 0:
		return fmt.Sprintf("killed by signal %d", exit.GetSignal())
	}
	return fmt.Sprintf("exited with status %d", exit.GetCode())
}
