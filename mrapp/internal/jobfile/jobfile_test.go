package jobfile

import (
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/engine"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the fixtures of a new version")

func checkFixture[T any](t *testing.T, path string, want T) {
	if *writeFixtures {
		if err := os.WriteFile(path, Encode(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[T](path, data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s holds %+v, want %+v: %v", path, got, want, err)
	}
	for size := range data {
		if _, err := Decode[T](path, data[:size]); err == nil {
			t.Errorf("the first %d bytes of %s were accepted", size, path)
		}
	}
}

func TestFixturesOfVersion1(t *testing.T) {
	checkFixture(t, "testdata/job.v1", Job{
		Program: "wordcount", Config: conf.Config{"separator": "\xfe"}, Reducers: 2, Output: Location{"s3", "bucket", "/out"},
		Splits: []engine.Split{{Data: []byte{1}, Size: 9, Hosts: []string{"n1"}, Label: "a:0+9"}}, Launch: []byte{2},
	})
	checkFixture(t, "testdata/winners.v1", []jobstate.Winner{{
		Attempt: jobstate.AttemptID{Task: jobstate.TaskID{Kind: jobstate.Reduce, Index: 3}, Master: 1, Number: 2},
		Node:    "n1", Started: time.Unix(1e9, 0).UTC(), Inputs: 5,
		Result: jobstate.Result{Counters: []jobstate.Counter{{Group: "g", Name: "n", Value: -1}}, Checksum: 4},
	}})
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	if _, err := Decode[Job]("the plan", []byte("bobbin-job 2\n")); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsAreKeptOutOfThePlan(t *testing.T) {
	plain, secret := SplitSecrets(conf.Config{"fs.s3a.secret.key": "a", "fs.s3a.access.key": "b", "DB_PASSWORD": "c", "sort.key": "d"})
	if got := slices.Collect(maps.Keys(plain)); !slices.Equal(got, []string{"sort.key"}) {
		t.Errorf("the plan would hold %q", got)
	}
	want := Secrets{Config: secret, Env: []string{"A=\xff"}}
	if got, err := ParseSecrets(want.Text()); err != nil || len(secret) != 3 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
