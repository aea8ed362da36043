package sim

import (
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
)

// runGang is a master that runs all its commands together, and all again if one fails.
func runGang(m *master) {
	var (
		round     uint64
		members   map[string]bool
		order     []string
		succeeded uint32
	)
	askAgain := func() {
		for _, container := range order {
			m.ledger.Release(container)
		}
		round, members, order, succeeded = round+1, map[string]bool{}, nil, 0
		m.ask(&pb.Ask{Id: round, Total: m.job.gang, Resources: oneCore.Proto(), Gang: true})
	}
	m.handle = func(event *pb.Event) {
		grant, exit := event.GetGranted(), event.GetExited()
		switch {
		case grant != nil:
			members[grant.GetContainer()], order = true, append(order, grant.GetContainer())
			m.launch(grant, func(c *container) { m.w.on(&c.process, m.w.upTo(3*time.Second), func() { c.exit(0) }) })
		case !members[exit.GetContainer()]:
		case !api.Succeeded(exit):
			askAgain()
		default:
			if succeeded++; succeeded == m.job.gang {
				m.finish(true, "")
			}
		}
	}
	askAgain()
}
