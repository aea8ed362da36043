package yarnrest

import (
	"cmp"
	"strings"

	"github.com/bobbin/bobbin/api/pb"
)

const rootQueue = "root"

type schedulerInfo struct {
	Root queueInfo `json:"schedulerInfo"`
}

// queueInfo is a queue as the capacity scheduler reports it, which is the form that monitors read.
type queueInfo struct {
	Type      string `json:"type,omitempty"`
	QueueName string `json:"queueName"`
	QueuePath string `json:"queuePath"`
	State     string `json:"state"`
	percentages
	Capacities struct {
		ByPartition []partition `json:"queueCapacitiesByPartition"`
	} `json:"capacities"`
	ResourcesUsed struct {
		Memory int64 `json:"memory"`
		VCores int64 `json:"vCores"`
	} `json:"resourcesUsed"`
	NumApplications        uint32     `json:"numApplications"`
	NumActiveApplications  uint32     `json:"numActiveApplications"`
	NumPendingApplications uint32     `json:"numPendingApplications"`
	NumContainers          uint32     `json:"numContainers"`
	PendingContainers      uint32     `json:"pendingContainers"`
	Queues                 *queueList `json:"queues,omitempty"` // a leaf has none
}

type queueList struct {
	Queues []queueInfo `json:"queue"`
}

// percentages are of the cluster if absolute. Otherwise they are of the parent, and use is of the queue's capacity.
type percentages struct {
	Capacity             float64 `json:"capacity"`
	UsedCapacity         float64 `json:"usedCapacity"`
	MaxCapacity          float64 `json:"maxCapacity"`
	AbsoluteCapacity     float64 `json:"absoluteCapacity"`
	AbsoluteUsedCapacity float64 `json:"absoluteUsedCapacity"`
	AbsoluteMaxCapacity  float64 `json:"absoluteMaxCapacity"`
}

type partition struct {
	Name string `json:"partitionName"`
	percentages
}

func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * part / whole
}

// queueTree turns Bobbin's amounts into YARN's percentages.
type queueTree struct {
	capacity *pb.Resources
	children map[string][]*pb.Queue // by their parent's path; "" is the root
}

// shares returns r's memory and CPU as percentages of the cluster's.
func (t queueTree) shares(r *pb.Resources) (memory, cpu float64) {
	return percent(float64(r.GetMemoryMib()), float64(t.capacity.GetMemoryMib())), percent(float64(r.GetMilliCpu()), float64(t.capacity.GetMilliCpu()))
}

func (t queueTree) dominant(r *pb.Resources) float64 {
	memory, cpu := t.shares(r)
	return max(memory, cpu)
}

// describe gives a queue and those below it. A queue's capacity is its
// guarantee, plus its part by weight of what the guarantees of its siblings leave.
func (t queueTree) describe(queue *pb.Queue, capacity float64, parent percentages) queueInfo {
	path := queue.GetConfig().GetPath()
	memory, cpu := t.shares(queue.GetConfig().GetMax())
	most, used := min(cmp.Or(memory, 100), cmp.Or(cpu, 100), parent.AbsoluteMaxCapacity), t.dominant(queue.GetUsed())
	capacity = min(capacity, most)
	info := queueInfo{
		QueueName: cmp.Or(path[strings.LastIndexByte(path, '.')+1:], rootQueue), QueuePath: strings.TrimSuffix(rootQueue+"."+path, "."), State: "RUNNING",
		Capacity: percent(capacity, parent.AbsoluteCapacity), UsedCapacity: percent(used, capacity), MaxCapacity: percent(most, parent.AbsoluteMaxCapacity),
		AbsoluteCapacity: capacity, AbsoluteUsedCapacity: used, AbsoluteMaxCapacity: most,
		NumApplications:       queue.GetRunningApplications() + queue.GetPendingApplications(),
		NumActiveApplications: queue.GetRunningApplications(), NumPendingApplications: queue.GetPendingApplications(),
		NumContainers: queue.GetRunningContainers(), PendingContainers: queue.GetPendingContainers(),
	}
	info.Capacities.ByPartition = []partition{{percentages: info.percentages}}
	info.ResourcesUsed.Memory, info.ResourcesUsed.VCores = queue.GetUsed().GetMemoryMib(), vcores(queue.GetUsed())
	if queue.GetLeaf() {
		info.Type = "capacitySchedulerLeafQueueInfo"
		return info
	}
	spare, weights := capacity, 0.0
	for _, child := range t.children[path] {
		spare, weights = max(spare-t.dominant(child.GetConfig().GetGuaranteed()), 0), weights+weight(child)
	}
	info.Queues = &queueList{Queues: []queueInfo{}}
	for _, child := range t.children[path] {
		share := t.dominant(child.GetConfig().GetGuaranteed()) + spare*weight(child)/weights
		info.Queues.Queues = append(info.Queues.Queues, t.describe(child, share, info.percentages))
	}
	return info
}

func weight(queue *pb.Queue) float64 { return cmp.Or(queue.GetConfig().GetWeight(), 1) }

func (r *request) scheduler() (schedulerInfo, error) {
	response, err := r.cluster.GetCluster(r.Context(), &pb.GetClusterRequest{})
	if err != nil {
		return schedulerInfo{}, err
	}
	queues, err := r.cluster.ListQueues(r.Context(), &pb.ListQueuesRequest{})
	cluster := response.GetCluster()
	tree := queueTree{capacity: cluster.GetCapacity(), children: map[string][]*pb.Queue{}}
	top := &pb.Queue{Used: cluster.GetUsed(), RunningContainers: cluster.GetRunningContainers(), PendingContainers: cluster.GetPendingContainers()}
	for _, queue := range queues.GetQueues() {
		path := queue.GetConfig().GetPath()
		if path == "" {
			continue
		}
		parent := path[:max(strings.LastIndexByte(path, '.'), 0)]
		if tree.children[parent] = append(tree.children[parent], queue); queue.GetLeaf() {
			top.RunningApplications += queue.GetRunningApplications()
			top.PendingApplications += queue.GetPendingApplications()
		}
	}
	info := tree.describe(top, 100, percentages{AbsoluteCapacity: 100, AbsoluteMaxCapacity: 100})
	info.Type = "capacityScheduler"
	return schedulerInfo{info}, err
}
