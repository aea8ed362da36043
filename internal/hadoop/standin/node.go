package standin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

func node(ctx context.Context, env Env, args []string) error {
	return clusterCommand(ctx, env, args, "yarn node -list [-all] [-states S,...] | -status ID", func(s session, o options) error {
		response, err := s.cluster.ListNodes(ctx, &pb.ListNodesRequest{})
		switch {
		case err != nil:
			return err
		case len(o["status"]) == 1:
			return s.nodeStatus(response.GetNodes(), o["status"][0])
		case !o.has("list"):
			return errUsage
		case o.has("all") || o.has("states"):
			return s.listNodes(response.GetNodes(), o.list("states"))
		}
		return s.listNodes(response.GetNodes(), []string{"RUNNING"})
	})
}

func (s session) listNodes(nodes []*pb.Node, states []string) error {
	for _, state := range states {
		if !matches(yarnid.NodeStates(), state) {
			return fmt.Errorf("%s is not a node state; they are %s", state, strings.Join(yarnid.NodeStates(), ", "))
		}
	}
	nodes = slices.DeleteFunc(nodes, func(n *pb.Node) bool { return !matches(states, yarnid.NodeState(n.GetState())) })
	const row = "%16s\t%15s\t%17s\t%28v\n"
	fmt.Fprintf(s.Stdout, "Total Nodes:%d\n", len(nodes))
	fmt.Fprintf(s.Stdout, row, "Node-Id", "Node-State", "Node-Http-Address", "Number-of-Running-Containers")
	for _, n := range nodes {
		fmt.Fprintf(s.Stdout, row, yarnid.Node(n), yarnid.NodeState(n.GetState()), yarnid.Node(n), n.GetContainers())
	}
	return nil
}

func (s session) nodeStatus(nodes []*pb.Node, id string) error {
	i := slices.IndexFunc(nodes, func(n *pb.Node) bool { return yarnid.Node(n) == id || n.GetName() == id })
	if i < 0 {
		return fmt.Errorf("could not find the node report for node id : %s", id)
	}
	n := nodes[i]
	s.printReport("Node Report",
		"Node-Id", yarnid.Node(n),
		"Rack", n.GetRack(),
		"Node-State", yarnid.NodeState(n.GetState()),
		"Node-Http-Address", yarnid.Node(n),
		"Health-Report", n.GetHealth(),
		"Containers", fmt.Sprint(n.GetContainers()),
		"Memory-Used", fmt.Sprintf("%dMB", n.GetUsed().GetMemoryMib()),
		"Memory-Capacity", fmt.Sprintf("%dMB", n.GetCapacity().GetMemoryMib()),
		"CPU-Used", fmt.Sprintf("%d vcores", (n.GetUsed().GetMilliCpu()+999)/1000),
		"CPU-Capacity", fmt.Sprintf("%d vcores", n.GetCapacity().GetMilliCpu()/1000))
	return nil
}
