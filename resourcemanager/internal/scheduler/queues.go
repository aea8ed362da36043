package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

const (
	maxQueues     = 10_000
	maxQueueDepth = 8
	minWeight     = 1e-6
	maxWeight     = 1e6
	defaultGrace  = 15 * time.Second
	maxGrace      = 24 * time.Hour
	everyone      = "*"
)

// Queues is a valid, immutable queue tree.
type Queues struct {
	root   *policy
	byPath map[string]*policy
	all    []*policy // without the root; parents come first
}

// policy is one queue's configuration, with what it inherits filled in.
type policy struct {
	config     *pb.QueueConfig
	parent     *policy
	children   []*policy
	weight     float64
	guaranteed api.Resources // where the configuration is silent, the sum of its children's
	max        api.Resources
	userMax    api.Resources
	submitters []string
	grace      time.Duration
}

func (p *policy) path() string { return p.config.GetPath() }

// NewQueues validates a list of queues, and adds the parents that it leaves out.
// An empty list means the one queue "default". Errors are invalid_argument.
func NewQueues(configs []*pb.QueueConfig) (*Queues, error) {
	q, err := buildQueues(configs)
	return q, api.Invalid(err)
}

func buildQueues(configs []*pb.QueueConfig) (*Queues, error) {
	if len(configs) == 0 {
		configs = []*pb.QueueConfig{{Path: api.DefaultQueue}}
	}
	byPath := map[string]*pb.QueueConfig{}
	for _, config := range configs {
		if err := checkQueue(config); err != nil {
			return nil, fmt.Errorf("queue %.200q: %w", config.GetPath(), err)
		}
		if byPath[config.GetPath()] != nil {
			return nil, fmt.Errorf("queue %q is listed twice", config.GetPath())
		}
		byPath[config.GetPath()] = config
	}
	for _, config := range configs {
		for path := parentPath(config.GetPath()); path != "" && byPath[path] == nil; path = parentPath(path) {
			byPath[path] = &pb.QueueConfig{Path: path}
		}
	}
	if len(byPath) > maxQueues {
		return nil, fmt.Errorf("%d queues are more than the limit of %d", len(byPath), maxQueues)
	}

	root := &policy{weight: 1, submitters: []string{everyone}, grace: defaultGrace}
	q := &Queues{root: root, byPath: map[string]*policy{}}
	byNames := func(a, b string) int { return slices.Compare(strings.Split(a, "."), strings.Split(b, ".")) }
	for _, path := range slices.SortedFunc(maps.Keys(byPath), byNames) {
		p := inherit(byPath[path], cmp.Or(q.byPath[parentPath(path)], root))
		p.parent.children = append(p.parent.children, p)
		q.byPath[path] = p
		q.all = append(q.all, p)
	}
	for _, p := range slices.Backward(q.all) {
		if err := p.settleGuarantee(); err != nil {
			return nil, err
		}
	}
	return q, nil
}

func parentPath(path string) string { return path[:max(strings.LastIndexByte(path, '.'), 0)] }

func checkQueue(config *pb.QueueConfig) error {
	names := strings.Split(config.GetPath(), ".")
	if len(names) > maxQueueDepth {
		return fmt.Errorf("it is %d levels deep, and the limit is %d", len(names), maxQueueDepth)
	}
	if names[0] == "root" {
		return errors.New(`paths leave out the root: write "teams.etl", not "root.teams.etl"`)
	}
	for _, name := range names {
		if err := api.CheckName("queue", name); err != nil {
			return err
		}
	}
	if w := config.GetWeight(); w != 0 && !(minWeight <= w && w <= maxWeight) {
		return fmt.Errorf("its weight %v is not between %f and %.0f", w, minWeight, maxWeight)
	}
	for _, amount := range []*pb.Resources{config.GetGuaranteed(), config.GetMax(), config.GetUserMax()} {
		if err := api.ResourcesOf(amount).Check(); err != nil {
			return err
		}
	}
	if ms := config.GetPreemptionGraceMs(); ms < 0 || ms > maxGrace.Milliseconds() {
		return fmt.Errorf("its preemption grace of %d ms is not between 0 and 24 hours", ms)
	}
	for _, user := range config.GetSubmitters() {
		if err := api.CheckName("user", user); user != everyone && err != nil {
			return err
		}
	}
	return nil
}

func inherit(config *pb.QueueConfig, parent *policy) *policy {
	p := &policy{
		config:     config,
		parent:     parent,
		weight:     cmp.Or(config.GetWeight(), 1),
		guaranteed: trimmed(api.ResourcesOf(config.GetGuaranteed())),
		max:        trimmed(api.ResourcesOf(config.GetMax())),
		userMax:    trimmed(api.ResourcesOf(config.GetUserMax())),
		submitters: config.GetSubmitters(),
		grace:      cmp.Or(time.Duration(config.GetPreemptionGraceMs())*time.Millisecond, parent.grace),
	}
	if len(p.submitters) == 0 {
		p.submitters = parent.submitters
	}
	return p
}

// settleGuarantee needs the guarantees of p's children to be settled.
func (p *policy) settleGuarantee() error {
	var promised api.Resources
	for _, child := range p.children {
		promised = promised.Add(child.guaranteed)
	}
	if !allows(p.guaranteed, api.Resources{}, promised) {
		return fmt.Errorf("the queues under %q are guaranteed %s in all, which is more than its own guarantee of %s",
			p.path(), describeLimit(promised), describeLimit(p.guaranteed))
	}
	p.guaranteed = orElse(p.guaranteed, promised)
	if !allows(p.max, api.Resources{}, p.guaranteed) {
		return fmt.Errorf("queue %q is guaranteed %s, counting the queues under it, which is more than its maximum of %s",
			p.path(), describeLimit(p.guaranteed), describeLimit(p.max))
	}
	return nil
}

// IsLeaf reports whether path names a queue that takes applications.
func (q *Queues) IsLeaf(path string) bool {
	p := q.byPath[path]
	return p != nil && len(p.children) == 0
}

// Expand returns the path of the only leaf whose path ends in name, as "etl" names "teams.etl".
// A name that is itself a path, or that fits no leaf or several, stays as it is.
func (q *Queues) Expand(name string) string {
	if q.byPath[name] != nil {
		return name
	}
	var leaves []string
	for path := range q.byPath {
		if strings.HasSuffix(path, "."+name) && q.IsLeaf(path) {
			leaves = append(leaves, path)
		}
	}
	if len(leaves) != 1 {
		return name
	}
	return leaves[0]
}

// CheckSubmit refuses a queue that is no leaf (invalid_argument), or that the
// user may not use (permission_denied). Administrators may use any.
func (q *Queues) CheckSubmit(path, user string, administrator bool) error {
	p := q.byPath[path]
	open := func(p *policy) bool {
		return administrator || slices.Contains(p.submitters, everyone) || slices.Contains(p.submitters, user)
	}
	if q.IsLeaf(path) && open(p) {
		return nil
	}
	var usable []string
	for _, other := range q.all {
		if len(other.children) == 0 && open(other) {
			usable = append(usable, other.path())
		}
	}
	advice := "no queue is open to " + user
	if len(usable) > 0 {
		advice = user + " may use " + someOf(usable)
	}
	switch {
	case p == nil:
		return api.Errorf(connect.CodeInvalidArgument, "there is no queue %.200q; %s", path, advice)
	case len(p.children) > 0:
		return api.Errorf(connect.CodeInvalidArgument, "queue %q holds other queues, and takes no applications; %s", path, advice)
	}
	return api.Errorf(connect.CodePermissionDenied, "%s is not among the submitters of queue %q; %s", user, path, advice)
}
