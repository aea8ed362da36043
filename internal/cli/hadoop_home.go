package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/internal/hadoop/standin"
)

func hadoopHomeCommand() *cobra.Command {
	var confDir, hdfsRoot string
	command := &cobra.Command{
		Use:   "hadoop-home DIR",
		Short: "Write stand-ins for the hadoop, hdfs, mapred and yarn commands into a folder",
		Long: "Writes a folder that mrjob, Luigi and scripts take for a Hadoop installation, and that runs their jobs on Bobbin.\n" +
			"The stand-ins remember this program, the cluster and the flags below. The environment overrides them.",
		Example: "  bobbin hadoop-home ~/hadoop && export HADOOP_HOME=~/hadoop PATH=~/hadoop/bin:$PATH",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir := args[0]
			executable, err := os.Executable()
			home := standin.Home{
				Executable: executable, Cluster: cmp.Or(clusterFlag(command), os.Getenv(client.EnvCluster)),
				ConfDir: cmp.Or(confDir, os.Getenv("HADOOP_CONF_DIR")), HDFSRoot: hdfsRoot,
			}
			if err := errors.Join(err, absolute(&dir, &home.Cluster, &home.ConfDir, &home.HDFSRoot)); err != nil {
				return err
			}
			if err := home.Write(dir); err != nil {
				return err
			}
			fmt.Fprintf(command.ErrOrStderr(), "wrote %s; set HADOOP_HOME to it, and put %s first on PATH\n", dir, filepath.Join(dir, "bin"))
			return nil
		},
	}
	command.Flags().StringVar(&confDir, "conf-dir", "", "the `DIR` of Hadoop's site files (default $HADOOP_CONF_DIR, or else /etc/hadoop/conf)")
	command.Flags().StringVar(&hdfsRoot, "hdfs-root", "", "the directory or `URL` that stands in for hdfs:/// where there is no HDFS (default DIR/hdfs)")
	return command
}

// absolute rewrites paths, and leaves alone those that are empty or URLs.
func absolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path != "" && !strings.Contains(*path, ":/") && err == nil {
			*path, err = localpath.Abs(*path)
		}
	}
	return err
}
