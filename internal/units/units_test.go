package units

import (
	"testing"

	"github.com/spf13/pflag"
)

func TestAsPeopleWriteThem(t *testing.T) {
	const refused = ""
	for _, c := range []struct {
		value       pflag.Value
		typed, want string
	}{
		{new(Size), "4096", "4 KiB"}, {new(Size), "64k", "64 KiB"}, {new(Size), "1.5GB", "1.5 GiB"}, {new(Size), " 256 MiB", "256 MiB"},
		{new(Size), "-1", refused}, {new(Size), "1,5G", refused}, {new(Size), "NaN", refused}, {new(Size), "1e30G", refused},
		{new(Memory), "2g", "2 GiB"}, {new(Memory), "1025k", "2 MiB"}, {new(Memory), "512", refused},
		{new(CPU), "2", "2"}, {new(CPU), "250m", "0.25"}, {new(CPU), "0", refused}, {new(CPU), "NaN", refused},
		{new(Duration), "14d", "14d"}, {new(Duration), "1d 12h", "36h0m0s"}, {new(Duration), "90s", "1m30s"},
		{new(Duration), "90", refused}, {new(Duration), "-1s", refused}, {new(Duration), "d", refused},
	} {
		got := refused
		if c.value.Set(c.typed) == nil {
			got = c.value.String()
		}
		if got != c.want {
			t.Errorf("%T %q: got %q, want %q", c.value, c.typed, got, c.want)
		}
	}
}
