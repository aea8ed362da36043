package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
)

const latestApps = 8

type clusterPage struct {
	*pb.GetClusterResponse
	Managers []*pb.Manager
	Latest   []*pb.Application
}

func loadCluster(r *http.Request, c *client.Client) (clusterPage, error) {
	cluster, err := c.GetCluster(r.Context(), &pb.GetClusterRequest{})
	if err != nil {
		return clusterPage{}, err
	}
	managers, managersErr := c.ListManagers(r.Context(), &pb.ListManagersRequest{})
	latest, err := c.ListApplications(r.Context(), &pb.ListApplicationsRequest{Limit: latestApps})
	return clusterPage{cluster, managers.GetManagers(), latest.GetApplications()}, errors.Join(managersErr, err)
}

type queueRow struct {
	*pb.Queue
	Name   string
	Indent []struct{}
	Weight float64
	Limits []string
}

func loadQueues(r *http.Request, c *client.Client) ([]queueRow, error) {
	answer, err := c.ListQueues(r.Context(), &pb.ListQueuesRequest{})
	var rows []queueRow
	for _, queue := range answer.GetQueues() {
		config := queue.GetConfig()
		names := strings.Split(config.GetPath(), ".")
		row := queueRow{
			Queue: queue, Name: cmp.Or(names[len(names)-1], "root"), Indent: make([]struct{}, len(names)-1), Weight: cmp.Or(config.GetWeight(), 1),
		}
		row.addLimit("at most %s", config.GetMax())
		row.addLimit("%s for each user", config.GetUserMax())
		if submitters := config.GetSubmitters(); len(submitters) > 0 {
			row.Limits = append(row.Limits, "open to "+strings.Join(submitters, ", "))
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b queueRow) int {
		return slices.Compare(strings.Split(a.GetConfig().GetPath(), "."), strings.Split(b.GetConfig().GetPath(), "."))
	})
	return rows, err
}

func (q *queueRow) addLimit(format string, limit *pb.Resources) {
	for _, g := range gauges(nil, limit) {
		if g.Limit != "" {
			q.Limits = append(q.Limits, fmt.Sprintf(format, strings.TrimSuffix(g.Limit+" "+g.Name, " Memory")))
		}
	}
}

type nodesPage struct {
	Search string
	paged[*pb.Node]
}

func loadNodes(r *http.Request, c *client.Client) (nodesPage, error) {
	answer, err := c.ListNodes(r.Context(), &pb.ListNodesRequest{})
	search := r.FormValue("search")
	nodes := slices.DeleteFunc(answer.GetNodes(), func(n *pb.Node) bool {
		words := []string{n.GetName(), n.GetRack(), api.Word(n.GetState())}
		for key, value := range n.GetLabels() {
			words = append(words, key+"="+value)
		}
		return !strings.Contains(strings.ToLower(strings.Join(words, "\n")), strings.ToLower(search))
	})
	// Those that need attention come first.
	slices.SortStableFunc(nodes, func(a, b *pb.Node) int { return cmp.Compare(b.GetState(), a.GetState()) })
	return nodesPage{search, pageOf(r, nodes)}, err
}
