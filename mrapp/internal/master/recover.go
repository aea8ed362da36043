package master

import (
	"context"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

const (
	surveyTimeout   = 3 * time.Second
	parallelSurveys = 64
)

// survey asks the nodes of earlier masters for their files, and returns a test of whether a map's output is still there.
// A node that is alive but does not answer gets the benefit of the doubt: if it stays so, reducers will say it.
func (m *master) survey(ctx context.Context) func(jobstate.Winner) bool {
	if m.Committing {
		return func(jobstate.Winner) bool { return true }
	}
	type place struct{ url, file string }
	var (
		mu     sync.Mutex
		served = map[place]bool{}
		silent = map[string]bool{}
		group  errgroup.Group
	)
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	group.SetLimit(parallelSurveys)
	for _, node := range m.EarlierNodes {
		group.Go(func() error {
			files, err := m.Cluster.ListFiles(ctx, node.GetUrl())
			mu.Lock()
			defer mu.Unlock()
			// A node that holds nothing of the application does not know its token.
			silent[node.GetUrl()] = err != nil && api.Code(err) != connect.CodePermissionDenied
			for _, file := range files {
				served[place{node.GetUrl(), file.GetName()}] = true
			}
			return nil
		})
	}
	_ = group.Wait() // Nothing in it fails.
	return func(w jobstate.Winner) bool { return silent[w.NodeURL] || served[place{w.NodeURL, w.Result.File}] }
}
