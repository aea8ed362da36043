package yarnrest

import (
	"cmp"
	"net/url"
	"path"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

// hadoopVersion is the release whose API this follows.
const hadoopVersion = "3.4.2"

// vcores rounds up, so that what holds any CPU never shows none.
func vcores(r *pb.Resources) int64 { return (r.GetMilliCpu() + 999) / 1000 }

type clusterInfo struct {
	ID                     uint64 `json:"id"`
	StartedOn              uint64 `json:"startedOn"`
	State                  string `json:"state"`
	HAState                string `json:"haState"`
	ResourceManagerVersion string `json:"resourceManagerVersion"`
	ResourceManagerBuild   string `json:"resourceManagerBuildVersion"`
	HadoopVersion          string `json:"hadoopVersion"`
}

// info calls every manager active, since each answers for the leader.
func (r *request) info() (clusterInfo, error) {
	response, err := r.cluster.GetCluster(r.Context(), &pb.GetClusterRequest{})
	cluster := response.GetCluster()
	return clusterInfo{
		ID: cluster.GetEpoch() * 1000, StartedOn: cluster.GetEpoch() * 1000, State: "STARTED", HAState: "ACTIVE",
		ResourceManagerVersion: hadoopVersion, ResourceManagerBuild: "Bobbin " + cluster.GetVersion(), HadoopVersion: hadoopVersion,
	}, err
}

func (r *request) metrics() (map[string]int64, error) {
	response, err := r.cluster.GetCluster(r.Context(), &pb.GetClusterRequest{})
	cluster := response.GetCluster()
	total, used := cluster.GetCapacity(), cluster.GetUsed()
	metrics := map[string]int64{
		"totalMB": total.GetMemoryMib(), "allocatedMB": used.GetMemoryMib(), "availableMB": max(total.GetMemoryMib()-used.GetMemoryMib(), 0),
		"totalVirtualCores": vcores(total), "allocatedVirtualCores": vcores(used), "availableVirtualCores": max(vcores(total)-vcores(used), 0),
		"containersAllocated": int64(cluster.GetRunningContainers()), "containersPending": int64(cluster.GetPendingContainers()),
		// Monitors expect these. Bobbin reserves room without making containers, and has no such node states.
		"reservedMB": 0, "reservedVirtualCores": 0, "containersReserved": 0, "rebootedNodes": 0, "shutdownNodes": 0,
	}
	appMetrics := map[string]string{
		"ACCEPTED": "appsPending", "RUNNING": "appsRunning", "FINISHED": "appsCompleted", "FAILED": "appsFailed", "KILLED": "appsKilled",
	}
	for number := range pb.ApplicationState_name {
		state := pb.ApplicationState(number)
		if metric, ok := appMetrics[yarnid.State(state)]; ok {
			count := int64(cluster.GetApplications()[api.Word(state)])
			metrics[metric] += count
			metrics["appsSubmitted"] += count
		}
	}
	nodeMetrics := map[string]string{
		"RUNNING": "activeNodes", "UNHEALTHY": "unhealthyNodes", "LOST": "lostNodes",
		"DECOMMISSIONING": "decommissioningNodes", "DECOMMISSIONED": "decommissionedNodes",
	}
	for number := range pb.NodeState_name {
		state := pb.NodeState(number)
		if metric, ok := nodeMetrics[yarnid.NodeState(state)]; ok {
			metrics[metric] = int64(cluster.GetNodes()[api.Word(state)])
			metrics["totalNodes"] += metrics[metric]
		}
	}
	return metrics, err
}

type nodeList struct {
	Nodes []nodeInfo `json:"node"`
}

type nodeInfo struct {
	ID                    string `json:"id"`
	Rack                  string `json:"rack"`
	State                 string `json:"state"`
	HostName              string `json:"nodeHostName"`
	HTTPAddress           string `json:"nodeHTTPAddress"`
	LastHealthUpdate      int64  `json:"lastHealthUpdate"`
	Version               string `json:"version"`
	HealthReport          string `json:"healthReport"`
	NumContainers         uint32 `json:"numContainers"`
	UsedMemoryMB          int64  `json:"usedMemoryMB"`
	AvailMemoryMB         int64  `json:"availMemoryMB"`
	UsedVirtualCores      int64  `json:"usedVirtualCores"`
	AvailableVirtualCores int64  `json:"availableVirtualCores"`
}

func describeNode(node *pb.Node) nodeInfo {
	id, total, used := yarnid.Node(node), node.GetCapacity(), node.GetUsed()
	return nodeInfo{
		ID: id, Rack: path.Join("/", cmp.Or(node.GetRack(), "default-rack")), State: yarnid.NodeState(node.GetState()),
		HostName: (&url.URL{Host: id}).Hostname(), HTTPAddress: id,
		LastHealthUpdate: node.GetLastHeardMs(), Version: node.GetVersion(), HealthReport: node.GetHealth(), NumContainers: node.GetContainers(),
		UsedMemoryMB: used.GetMemoryMib(), AvailMemoryMB: max(total.GetMemoryMib()-used.GetMemoryMib(), 0),
		UsedVirtualCores: vcores(used), AvailableVirtualCores: max(vcores(total)-vcores(used), 0),
	}
}

func (r *request) nodes() (nodeList, error) {
	list, states := nodeList{Nodes: []nodeInfo{}}, r.list("states", "state")
	if err := checkAmong(states, "node state", yarnid.NodeStates()...); err != nil {
		return list, err
	}
	response, err := r.cluster.ListNodes(r.Context(), &pb.ListNodesRequest{})
	for _, node := range response.GetNodes() {
		if info := describeNode(node); allows(states, info.State) {
			list.Nodes = append(list.Nodes, info)
		}
	}
	return list, err
}

func (r *request) node() (nodeInfo, error) {
	response, err := r.cluster.ListNodes(r.Context(), &pb.ListNodesRequest{})
	if err != nil {
		return nodeInfo{}, err
	}
	id := r.PathValue("id")
	for _, node := range response.GetNodes() {
		if yarnid.Node(node) == id || node.GetName() == id {
			return describeNode(node), nil
		}
	}
	return nodeInfo{}, api.Errorf(connect.CodeNotFound, "there is no node %q", api.Head(id, 200))
}
