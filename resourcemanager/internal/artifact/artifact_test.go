package artifact

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/blob"
)

func TestReconcileRemovesOnlyOldStrays(t *testing.T) {
	files, err := blob.Open(t.TempDir(), blob.Options{})
	if err != nil {
		t.Fatal(err)
	}
	store := New(files, nil, "", func() []string { return nil })
	add := func(content string, age time.Duration) blob.Key {
		info, err := files.Add("ann", strings.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		path, _ := files.Path(info.Key)
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		return info.Key
	}
	wanted, fresh, counted, old := add("wanted", time.Hour), add("fresh", 0), add("counted", time.Hour), add("old", time.Hour)
	if _, err := store.Keep(counted); err != nil {
		t.Fatal(err)
	}
	nowhere := blob.Key{Owner: "ann", SHA256: strings.Repeat("0", 64)}

	missing, err := store.Reconcile(t.Context(), map[blob.Key]int64{wanted: int64(len("wanted")), nowhere: 1})
	if missing != 1 || err == nil || !strings.Contains(err.Error(), nowhere.SHA256) {
		t.Errorf("%d are missing: %v", missing, err)
	}
	for key, kept := range map[blob.Key]bool{wanted: true, fresh: true, counted: true, old: false} {
		if _, err := files.Stat(key); (err == nil) != kept {
			t.Errorf("%s should be kept: %t, but: %v", key.SHA256, kept, err)
		}
	}
}
