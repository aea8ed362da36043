// Command bobbin is every part of Bobbin: the client, both daemons, and the built-in masters and jobs.
package main

import (
	"os"

	"github.com/bobbin/bobbin/appmaster/shell"
	"github.com/bobbin/bobbin/internal/cli"
	"github.com/bobbin/bobbin/internal/localcluster"
)

func main() {
	localcluster.RunRole()
	shell.RunMaster()
	os.Exit(cli.Main(os.Args[1:]))
}
