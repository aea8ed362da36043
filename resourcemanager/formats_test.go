package resourcemanager

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/durable"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the data directory and the backup in testdata; only for a new format")

const (
	dataFixture   = "testdata/data-1" // a snapshot with one application, and a log with another
	backupFixture = "testdata/backup-1.tar"
)

func (g *group) writeFixtures() {
	submit := func(name string) {
		_, _, err := g.Submit(g.t.Context(), &pb.ApplicationSpec{
			Name: name, Master: &pb.LaunchSpec{Command: []string{"true"}}, MasterResources: &pb.Resources{MilliCpu: 100, MemoryMib: 64},
			Artifacts: []string{must(g.Upload(g.t.Context(), []byte(name)))(g.t)},
		})
		g.check(err)
	}
	submit("in the snapshot")
	g.check(g.servers[0].replica.Compact(g.t.Context(), 1))
	submit("in the log")
	g.check(g.Get(g.t.Context(), api.PathBackup, func(body io.Reader) error {
		return durable.WriteFile(backupFixture, must(io.ReadAll(body))(g.t), 0o644)
	}))
	g.stop(0)
	g.check(os.CopyFS(dataFixture, os.DirFS(g.configs[0].DataDir)))
}

func TestStoredDataDirectoryAndBackup(t *testing.T) {
	g := startGroup(t, 1)
	if *writeFixtures {
		g.writeFixtures()
	}
	g.wipe(0)
	g.check(os.CopyFS(g.configs[0].DataDir, os.DirFS(dataFixture)))
	g.check(Recover(g.configs[0], g.options().Log)) // It was written at another address.
	g.start(0)
	apps := must(g.ListApplications(t.Context(), &pb.ListApplicationsRequest{}))(t).GetApplications()
	if len(apps) != 2 || apps[0].GetName() != "in the log" || apps[1].GetName() != "in the snapshot" {
		t.Fatalf("the data directory holds %v", apps)
	}

	g.wipe(0)
	g.start(0)
	backup := must(os.Open(backupFixture))(t)
	defer backup.Close()
	restored := must(Restore(t.Context(), g.Client, io.NewSectionReader(backup, 0, must(backup.Stat())(t).Size())))(t)
	files := must(filepath.Glob(g.artifactPath(0, "*")))(t)
	if restored.GetApplications() != 2 || len(files) != 3 { // The state is a file too.
		t.Fatalf("restored %v and %v", restored, files)
	}
}
