package resourcemanager

import (
	"sync"

	"github.com/bobbin/bobbin/api/duplex"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/leader"
)

// Past either bound, sessions wait before they read on.
const (
	inboxBytes    = 1 << 20
	inboxMessages = 4096
)

// inbox collects what nodes send, undecoded, for one goroutine to act on.
//
// The sessions' own goroutines must not allocate. During a collection, Go makes each goroutine that allocates
// scan a good piece of the heap first, and with thousands of them that stalls the leader until the collection is over.
type inbox struct {
	mu            sync.Mutex
	filled, taken sync.Cond
	mail          mail
	closed        bool
}

type mail struct {
	data    []byte
	letters []letter
}

type letter struct {
	from   *nodeStream
	size   int
	hungUp bool
}

func newInbox() *inbox {
	in := new(inbox)
	in.filled.L, in.taken.L = &in.mu, &in.mu
	return in
}

// put copies a session's message, or notes that the session has sent its last.
func (in *inbox) put(from *nodeStream, data []byte, hungUp bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for !in.closed && (len(in.mail.data) >= inboxBytes || len(in.mail.letters) >= inboxMessages) {
		in.taken.Wait()
	}
	if !in.closed {
		in.mail.data = append(in.mail.data, data...)
		in.mail.letters = append(in.mail.letters, letter{from, len(data), hungUp})
		in.filled.Signal()
	}
}

// take waits for mail, and swaps it for the room of what was read before. It reports false once the inbox is closed.
func (in *inbox) take(read mail) (mail, bool) {
	clear(read.letters)
	in.mu.Lock()
	defer in.mu.Unlock()
	for !in.closed && len(in.mail.letters) == 0 {
		in.filled.Wait()
	}
	unread := in.mail
	in.mail = mail{read.data[:0], read.letters[:0]}
	in.taken.Broadcast()
	return unread, !in.closed
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.filled.Broadcast()
	in.taken.Broadcast()
}

// hearNodes passes the inbox to the core until the term ends.
func (t *term) hearNodes() {
	var unread mail
	var message pb.NodeMessage
	for open := true; open; {
		unread, open = t.inbox.take(unread)
		_, _ = t.enter(func(l *leader.Leader) error { // It cannot fail.
			data := unread.data
			for _, letter := range unread.letters {
				t.hear(l, letter, data[:letter.size], &message)
				data = data[letter.size:]
			}
			return nil
		})
	}
}

func (t *term) hear(l *leader.Leader, letter letter, data []byte, message *pb.NodeMessage) {
	n := letter.from
	if letter.hungUp {
		l.Leave(n.session)
		delete(t.streams, n.session)
	} else if err := duplex.Decode(data, message); err != nil {
		l.Leave(n.session) // Exits are acknowledged by count, so none after a gap may be taken.
		n.end(err)
	} else if answer := l.Heard(n.session, message); answer != nil {
		n.deliver(leader.Delivery{Message: answer})
	}
}
