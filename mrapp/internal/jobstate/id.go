package jobstate

import "fmt"

// Kind tells maps from reduces.
type Kind uint8

const (
	Map Kind = iota
	Reduce
)

func (k Kind) String() string {
	if k == Map {
		return "map"
	}
	return "reduce"
}

// TaskID names a task, written m-000003 or r-000000.
type TaskID struct {
	Kind  Kind
	Index int
}

func (id TaskID) String() string { return fmt.Sprintf("%.1s-%06d", id.Kind, id.Index) }

// AttemptID names one run of a task, written TASK.MASTER.NUMBER. It is unique in its application.
type AttemptID struct {
	Task   TaskID
	Master uint32 // the attempt of the master that started it
	Number int    // from 0, within that master
}

func (id AttemptID) String() string { return fmt.Sprintf("%s.%d.%d", id.Task, id.Master, id.Number) }

// Serial numbers a task's attempts across masters, as Hadoop does: those of the second master start at 1000.
func (id AttemptID) Serial() int { return 1000*(int(id.Master)-1) + id.Number }
