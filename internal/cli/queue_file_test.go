package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/api/pb"
)

func readQueueText(t *testing.T, text string) ([]*pb.QueueConfig, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "queues.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readQueueFile(path)
}

func TestQueueFileReadsAndWrites(t *testing.T) {
	want := &pb.ApplyQueuesRequest{Queues: []*pb.QueueConfig{
		{Path: "default"},
		{Path: "teams", Weight: 3, Max: &pb.Resources{MilliCpu: 64_000, MemoryMib: 256 << 10}, Submitters: []string{"ann", "bob"}},
		{Path: "teams.etl", Guaranteed: &pb.Resources{MilliCpu: 16_000, MemoryMib: 64 << 10}, PreemptionGraceMs: 60_000},
		{
			Path: "teams.ml", Weight: 0.5, Guaranteed: &pb.Resources{Named: map[string]int64{"gpu": 2}},
			UserMax: &pb.Resources{MilliCpu: 8500, Named: map[string]int64{"gpu": 4}},
		},
	}}
	fixture, err := os.ReadFile("testdata/queues-v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	var listed []*pb.Queue
	for _, config := range want.GetQueues() {
		listed = append(listed, &pb.Queue{Config: config})
	}
	var written strings.Builder
	if err := writeQueueFile(&written, listed); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{string(fixture), "\uFEFF" + strings.ReplaceAll(string(fixture), "\n", "\r\n"), written.String()} {
		got, err := readQueueText(t, text)
		if err != nil || !proto.Equal(&pb.ApplyQueuesRequest{Queues: got}, want) {
			t.Errorf("%s\ngives %v, %v", text, got, err)
		}
	}
}

func TestQueueFileRefusesWhatItWouldMisread(t *testing.T) {
	const queue = "[[queue]]\npath = 'a'\n"
	for text, want := range map[string]string{
		"":                                "has no [[queue]]",
		"version = 2":                     "format version 2",
		"[[queue]]\nweight = 2":           "number 1 has no path",
		queue + "wieght = 2":              `"weight"`,
		queue + "weight = 0":              "must be above 0",
		queue + "submitters = []":         "submitters is empty",
		queue + "max = { cpu = 0 }":       "not a number of cores",
		queue + "max = { memory = 4096 }": "give a unit",
		queue + "max = { gpu = 1 }":       `unknown key "gpu"`,
		queue + "max = { resources = { gpu = 0 } }": "a limit of 0 gpu",
		queue + "preemption_grace = 30":             "not a duration",
	} {
		if _, err := readQueueText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, without %q", text, err, want)
		}
	}
}
