// Command bobbin is every part of Bobbin: the client, both daemons, and the built-in masters and jobs.
package main

import (
	"os"

	"github.com/bobbin/bobbin/appmaster/shell"
	"github.com/bobbin/bobbin/internal/cli"
	"github.com/bobbin/bobbin/internal/hadoop/standin"
	"github.com/bobbin/bobbin/internal/hadoop/streaming"
	"github.com/bobbin/bobbin/mrapp"
	"github.com/bobbin/bobbin/mrapp/jobs"
)

func main() {
	mrapp.RunRole(append(jobs.All(), streaming.Job())...)
	standin.RunRole()
	shell.RunMaster()
	os.Exit(cli.Main(os.Args[1:]))
}
