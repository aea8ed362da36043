package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/internal/units"
)

// withFixtures returns a directory that holds the first release's files, and fresh credentials in place of committed ones.
func withFixtures(t *testing.T) (string, Plan) {
	t.Helper()
	dir := t.TempDir()
	plan, err := NewPlan("ops", nil)
	if err != nil {
		t.Fatal(err)
	}
	files, err := plan.Credentials.Files()
	if err != nil {
		t.Fatal(err)
	}
	files[adminTokenFile] = plan.Client()[adminTokenFile]
	if err := errors.Join(files.Write(dir), os.CopyFS(dir, os.DirFS("testdata/v1"))); err != nil {
		t.Fatal(err)
	}
	return dir, plan
}

func TestVersion1Opens(t *testing.T) {
	dir, plan := withFixtures(t)
	manager, err := LoadManager(filepath.Join(dir, ManagerFile))
	if err != nil || manager.Peer != manager.Founders[0] || manager.Listen != ":7070" || manager.NodeTimeout != units.Duration(10*time.Second) {
		t.Errorf("got %+v, %v", manager, err)
	}
	node, err := LoadNode(filepath.Join(dir, NodeFile), nil)
	if err != nil || len(node.Managers) != 3 || !strings.HasPrefix(node.URL, "https://") || node.CAFile != filepath.Join(dir, CAFile) {
		t.Errorf("got %+v, %v", node, err)
	}
	owner, err := client.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	credentials, err := LoadCredentials(manager.CredentialsDir)
	if err != nil {
		t.Fatal(err)
	}
	want := auth.Claims{Kind: auth.User, Subject: plan.Owner, ID: auth.FoundingAdminID, Admin: true}
	if claims, err := credentials.Root.Verify(owner.Token, time.Now()); err != nil || claims != want {
		t.Errorf("got %+v, %v", claims, err)
	}
}

func TestManagerFilesThatCannotWork(t *testing.T) {
	dir, _ := withFixtures(t)
	path := filepath.Join(dir, ManagerFile)
	good, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, replacement, want string }{
		{"version = 1", "version = 2", "has format version 2"},
		{"https://m1", "http://m1", "must use https"},
		{"url = 'https://m1.example.com:7070'", "url = 'http://127.0.0.1:7070'\nlisten = ':7070'", "not on loopback"},
		{"'m1.example.com:7071'", "'0.0.0.0:7071'", "raft_address"},
		{"id = 'm2'", "id = 'm3'", "given twice"},
		{"owner =", "node_timeout = 10\nowner =", "not a duration"},
	} {
		if err := os.WriteFile(path, []byte(strings.Replace(string(good), c.old, c.replacement, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadManager(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.replacement, err, c.want)
		}
	}
}
