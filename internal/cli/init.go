package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/localpath"
	"github.com/bobbin/bobbin/internal/config"
	"github.com/bobbin/bobbin/internal/console"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init --dir DIR --manager HOST[:PORT]...",
		Short: "Write the credentials and configuration of a new cluster",
		Long: "Write the CA, tokens and configuration of a new cluster: a directory for each manager, one\n" +
			"for all nodes, one for the cluster's owner, one for other users and one for Prometheus. Each holds\n" +
			"only what its role needs.\n\n" +
			"A manager serves its API on PORT (default 7070) and Raft on the next port. Everything uses TLS,\n" +
			"except the API of managers that are all on loopback.",
		Example: "  bobbin init --dir setup --manager m1.example.com --manager m2.example.com --manager m3.example.com",
	}
	flags := command.Flags()
	dir := flags.String("dir", "", "the new `DIR` to write into")
	hosts := flags.StringSlice("manager", nil, "a manager's `HOST[:PORT]`; give one, three or five")
	owner := flags.String("owner", "", "the `USER` who administers the cluster (default you)")
	dataDir := flags.String("data-dir", "", "the `DIR` under which daemons keep their state (default /var/lib/bobbin; on loopback, inside --dir)")
	forceTLS := flags.Bool("tls", false, "use TLS on loopback too")
	requireFlags(command, "dir", "manager")
	command.RunE = func(command *cobra.Command, _ []string) error {
		founders, local, err := parseFounders(*hosts, *forceTLS)
		if err != nil {
			return console.WithStatus(err, console.StatusUsage)
		}
		plan, err := config.NewPlan(*owner, founders)
		if err != nil {
			return console.WithStatus(err, console.StatusUsage)
		}
		if entries, _ := os.ReadDir(*dir); len(entries) > 0 {
			return fmt.Errorf("%s is not empty; new credentials would replace a cluster's, so choose a new directory", *dir)
		}
		state := cmp.Or(*dataDir, "/var/lib/bobbin")
		if local && *dataDir == "" {
			state = filepath.Join(*dir, "data")
		}
		if state, err = localpath.Abs(state); err != nil {
			return err
		}
		if err := writePlan(plan, *dir, state); err != nil {
			return err
		}
		return printPlan(command, plan, *dir)
	}
	return command
}

func requireFlags(command *cobra.Command, names ...string) {
	for _, name := range names {
		if err := command.MarkFlagRequired(name); err != nil {
			panic(err)
		}
	}
}

// parseFounders names the managers m1, m2 and so on. Local reports that all are on loopback.
func parseFounders(addresses []string, forceTLS bool) (founders []config.Peer, local bool, err error) {
	local = true
	var taken []string
	for i, address := range addresses {
		host, portText, err := net.SplitHostPort(address)
		if err != nil {
			host, portText = strings.Trim(address, "[]"), strconv.Itoa(config.ManagerPort)
		}
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || port == 0 || port == 65535 || host == "" || strings.ContainsAny(host, "/ ") {
			return nil, false, fmt.Errorf("--manager %q is not of the form HOST or HOST:PORT", address)
		}
		api, raft := net.JoinHostPort(host, fmt.Sprint(port)), net.JoinHostPort(host, fmt.Sprint(port+1))
		if slices.Contains(taken, api) || slices.Contains(taken, raft) {
			return nil, false, fmt.Errorf("--manager %s overlaps another: each takes its port and the next, for Raft", address)
		}
		if i > 0 && local != auth.IsLoopback(host) {
			return nil, false, errors.New("--manager: either all managers are on loopback or none is")
		}
		taken, local = append(taken, api, raft), auth.IsLoopback(host)
		scheme := "https://"
		if local && !forceTLS {
			scheme = "http://"
		}
		founders = append(founders, config.Peer{ID: fmt.Sprintf("m%d", i+1), URL: scheme + api, RaftAddress: raft})
	}
	return founders, local, nil
}

func writePlan(plan config.Plan, dir, state string) error {
	files := config.Files{}
	for _, founder := range plan.Founders {
		managerFiles, err := plan.Manager(founder, filepath.Join(state, "manager", founder.ID))
		if err != nil {
			return err
		}
		files.Add(founder.ID, managerFiles)
	}
	files.Add("node", plan.Node(config.Node{StateDir: filepath.Join(state, "node")}))
	files.Add("client", plan.Client())
	files.Add("users", plan.Users())
	monitoring, err := plan.Prometheus()
	if err != nil {
		return err
	}
	files.Add("prometheus", monitoring)
	return files.Write(dir)
}

func printPlan(command *cobra.Command, plan config.Plan, dir string) error {
	rows := [][]string{{"DIRECTORY", "COPY TO", "THEN"}}
	for _, founder := range plan.Founders {
		path := filepath.Join(dir, founder.ID)
		host, _, _ := net.SplitHostPort(founder.RaftAddress)
		rows = append(rows, []string{path, host, "bobbin resourcemanager --config " + filepath.Join(path, config.ManagerFile)})
	}
	node, client, monitoring := filepath.Join(dir, "node"), filepath.Join(dir, "client"), filepath.Join(dir, "prometheus")
	return printTable(command, append(rows,
		[]string{node, "every node", "bobbin nodemanager --config " + filepath.Join(node, config.NodeFile)},
		[]string{client, plan.Owner + "'s ~/.config/bobbin", "bobbin node list --cluster " + client},
		[]string{filepath.Join(dir, "users"), "/etc/bobbin, where users log in", "bobbin token issue USER"},
		[]string{monitoring, "your Prometheus", "prometheus --config.file " + filepath.Join(monitoring, config.PrometheusFile)},
	))
}
