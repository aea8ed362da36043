// Command go-master is an application master that runs itself as a worker in four containers.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/appmaster"
)

const workers = 4

func main() {
	if len(os.Args) > 1 {
		fmt.Println("hello from", os.Args[1], "on", os.Getenv(api.EnvNode))
		return
	}
	if err := appmaster.Run(context.Background(), master); err != nil {
		log.Fatal(err)
	}
}

func master(ctx context.Context, m *appmaster.Master) error {
	files, err := appmaster.Files()
	if err != nil {
		return err
	}
	shape := &pb.Ask{Id: 1, Resources: &pb.Resources{MilliCpu: 500, MemoryMib: 128}}
	wanted, done := workers, 0
	for done < workers {
		m.Want(shape, wanted)
		event, err := m.Next(ctx)
		if err != nil {
			return err
		}
		switch grant, exit := event.GetGranted(), event.GetExited(); {
		case grant != nil:
			wanted--
			spec := &pb.LaunchSpec{Command: []string{os.Args[0], grant.GetContainer()}, Files: files}
			m.Launch(grant, appmaster.Process{Name: "worker", Spec: spec})
		case api.Succeeded(exit):
			done++
			m.Publish(&pb.Report{
				Progress: float64(done) / workers,
				Counters: []*pb.Counter{{Group: "example", Name: "WORKERS", Value: int64(done)}},
			})
		case api.Blameless(exit): // Preempted, or its node was lost.
			wanted++
		case exit != nil:
			return fmt.Errorf("a worker failed: %s\n%s", api.DescribeExit(exit), exit.GetStderrTail())
		}
	}
	return nil
}
