package link

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/mrapp/conf"
	"github.com/bobbin/bobbin/mrapp/internal/jobstate"
)

func eachServer(t *testing.T, test func(*testing.T, *Server)) {
	for name, encrypt := range map[string]bool{"plain": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			server, err := serve(listener, "127.0.0.1", encrypt)
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			test(t, server)
		})
	}
}

func assign(peer *Peer) {
	if peer.Assign(Assignment{Config: conf.Config{"separator": "\xfe"}}) != nil {
		return
	}
	for update, err := peer.Next(); err == nil; update, err = peer.Next() {
		_ = peer.Tell(Outputs{{File: update.Fault.File}}) // The task notices.
	}
}

func TestLinkCarriesBytesAndEndsWithItsMaster(t *testing.T) {
	eachServer(t, func(t *testing.T, server *Server) {
		invitation, _ := server.Invite(assign)
		master, assignment, err := Dial(t.Context(), invitation)
		if err != nil || assignment.Config["separator"] != "\xfe" {
			t.Fatalf("got %+v, %v", assignment, err)
		}
		defer master.Close()
		if err := master.Send(Update{Fault: &jobstate.FetchFault{File: "f"}}); err != nil {
			t.Fatal(err)
		}
		if outputs, err := master.Next(); err != nil || outputs[0].File != "f" {
			t.Fatalf("got %v, %v", outputs, err)
		}
		if _, _, err := Dial(t.Context(), invitation); err == nil {
			t.Error("an invitation worked twice")
		}
		server.Close()
		if _, err := master.Next(); err == nil {
			t.Error("the link outlived its master")
		}
	})
}

func TestBothEndsMustProveThemselves(t *testing.T) {
	eachServer(t, func(t *testing.T, server *Server) {
		for field, name := range map[int]string{1: "certificate", 2: "task's secret", 3: "master's secret"} {
			invitation, _ := server.Invite(assign)
			fields := strings.Fields(invitation)
			if fields[field] == noPin {
				continue
			}
			fields[field] = strings.Repeat("0", len(fields[field]))
			if _, _, err := Dial(t.Context(), strings.Join(fields, " ")); err == nil || errors.Is(err, errImpostor) != (field != 2) {
				t.Errorf("with a wrong %s: %v", name, err)
			}
		}
		invitation, withdraw := server.Invite(assign)
		withdraw()
		if _, _, err := Dial(t.Context(), invitation); err == nil {
			t.Error("a withdrawn invitation worked")
		}
	})
}
