package resourcemanager

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/bobbin/bobbin/api/auth"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

// targetGroup is an entry of Prometheus's HTTP service discovery.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// serveTargets lists the daemons that should be up. A lost node is among them,
// so that it is missed; a drained one is not, so that it can be switched off.
func (s *Server) serveTargets(w http.ResponseWriter, r *http.Request, _ auth.Claims) error {
	nodes, err := ask(r.Context(), func(l *leader.Leader) ([]*pb.Node, error) { return l.ListNodes(), nil })
	if err != nil {
		return err
	}
	groups := []targetGroup{}
	add := func(address string, labels map[string]string) {
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			labels["__scheme__"] = u.Scheme
			groups = append(groups, targetGroup{[]string{u.Host}, labels})
		}
	}
	// Any further label would make Prometheus scrape twice the managers that its own file names.
	for _, member := range s.replica.Members() {
		add(s.managerURL(member.ID), map[string]string{"role": "manager"})
	}
	for _, node := range nodes {
		if node.GetState() != pb.NodeState_NODE_STATE_DRAINED {
			add(node.GetUrl(), map[string]string{"role": "node", "node": node.GetName()})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // Only the connection can fail.
	return nil
}
