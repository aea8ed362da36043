package api

import (
	"fmt"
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
