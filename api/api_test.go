package api

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/api/pb"
)

func TestIDsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.Make[ContainerID]().Draw(t, "id")
		if got, err := ParseContainerID(id.String()); err != nil || got != id {
			t.Fatalf("%s came back as %v, %v", id, got, err)
		}
		if got, err := ParseAttemptID(id.Attempt.String()); err != nil || got != id.Attempt {
			t.Fatalf("%s came back as %v, %v", id.Attempt, got, err)
		}
		if got, err := ParseAppID(id.App().String()); err != nil || got != id.App() {
			t.Fatalf("%s came back as %v, %v", id.App(), got, err)
		}
	})
}

func TestMalformedIDsAreRefused(t *testing.T) {
	for _, text := range []string{"", "app-", "app-1", "app-1-", "app--1-2", "1-2", "app-1-2.", "app-1-2.1", "app-1-2/../x", "app-1-2.1.1.1"} {
		_, appErr := ParseAppID(text)
		_, containerErr := ParseContainerID(text)
		if appErr == nil || containerErr == nil {
			t.Errorf("%q: got %v and %v", text, appErr, containerErr)
		}
	}
}

func TestResourceArithmetic(t *testing.T) {
	amount := rapid.Int64Range(0, 1000)
	resources := rapid.Custom(func(t *rapid.T) Resources {
		named := rapid.MapOf(rapid.SampledFrom([]string{"gpu", "licence"}), amount)
		return Resources{amount.Draw(t, "cpu"), amount.Draw(t, "memory"), named.Draw(t, "named")}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := resources.Draw(t, "a"), resources.Draw(t, "b")
		before := a.String() + b.String()
		sum := a.Add(b)
		if !a.FitsIn(sum) || !sum.Sub(b).Equal(a) || !a.Add(a).Equal(a.Times(2)) || sum.FitsIn(a) != b.IsZero() {
			t.Fatalf("%s + %s = %s", a, b, sum)
		}
		if after := a.String() + b.String(); after != before {
			t.Fatalf("the operands changed from %s to %s", before, after)
		}
	})
}

func TestWordsForPeople(t *testing.T) {
	for got, want := range map[string]string{
		Resources{1500, 2048, map[string]int64{"gpu": 1}}.String(): "1.5 CPU, 2 GiB, 1 gpu",
		Word(pb.ExitReason_EXIT_REASON_NODE_LOST):                  "node_lost",
		Word(pb.NodeState(99)):                                     "unknown",
		Suggest("memroy", []string{"cpu", "memory"}):               `; did you mean "memory"?`,
		Suggest("zebra", []string{"cpu", "memory"}):                "",
		EnvIndexes("nvidia.gpu"):                                   "BOBBIN_NVIDIA_GPU_INDEXES",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNamesAreSafeInPaths(t *testing.T) {
	for _, name := range []string{"", "..", ".x", "-x", "a/b", "a b", "a\n", "é", strings.Repeat("a", MaxNameBytes+1)} {
		if CheckName("user", name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
	if err := CheckName("user", "etl_2.x-y@example.com"); err != nil {
		t.Error(err)
	}
}

func TestHeadAndTailGiveValidText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))+rapid.String().Draw(t, "text"), rapid.IntRange(0, 40).Draw(t, "limit")
		for _, cut := range []string{Head(text, limit), Tail(text, limit)} {
			if len(cut) > limit || !utf8.ValidString(cut) {
				t.Fatalf("%q was cut to %q", text, cut)
			}
		}
	})
}
