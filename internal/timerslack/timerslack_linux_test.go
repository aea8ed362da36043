package timerslack

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestOnlyTheChildGetsTheSlack(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const own = 70 * time.Microsecond
	defer set(set(own))

	var out strings.Builder
	command := exec.CommandContext(t.Context(), "cat", "/proc/self/timerslack_ns")
	command.Stdout = &out
	if err := Start(command); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintln(Slack.Nanoseconds()); out.String() != want {
		t.Errorf("the child's slack is %q, want %q", out.String(), want)
	}
	if after := set(own); after != own {
		t.Errorf("the parent's slack became %v", after)
	}
}
