package e2e

import (
	"testing"

	// The harness builds the program by itself. This import tells the test cache what the program is made of.
	_ "github.com/bobbin/bobbin/internal/cli"
)

func TestMain(m *testing.M) { Main(m) }
