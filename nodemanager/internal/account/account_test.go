package account

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/container"
)

func TestPolicy(t *testing.T) {
	uids := map[string]uint32{"root": 0, "daemon": 1, "hdfs": 900, "admin": 901, "ann": 1001, "nobody": nobodyUID}
	for _, test := range []struct {
		root    bool
		policy  Policy
		user    string
		want    string // the account, or else part of the refusal
		refused bool
	}{
		{root: true, user: "ann", want: "ann"},
		{root: true, user: "admin", want: "admin"},
		{root: true, user: "root", want: "system account", refused: true},
		{root: true, user: "nobody", want: "system account", refused: true},
		{root: true, user: "daemon", policy: Policy{SystemAccounts: []string{"hdfs"}, OneTrustDomain: true}, want: "system account", refused: true},
		{root: true, user: "hdfs", policy: Policy{SystemAccounts: []string{"hdfs"}}, want: "hdfs"},
		{user: "admin", want: "own"},
		{user: "ann", want: "one_trust_domain", refused: true},
		{user: "ann", policy: Policy{OneTrustDomain: true}, want: "own"},
	} {
		d := New(test.policy)
		d.root, d.own = test.root, Account{Name: "own"}
		d.lookup = func(name string) (Account, error) {
			return Account{Name: name, Switch: &container.Account{UID: uids[name]}}, nil
		}
		account, err := d.For(test.user, "admin")
		if (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), test.want) || err == nil && account.Name != test.want {
			t.Errorf("%+v: got %+v, %v", test, account, err)
		}
	}
}

func TestLookup(t *testing.T) {
	if account, err := lookup("root"); err != nil || account.Switch.UID != 0 || len(account.Switch.Groups) == 0 {
		t.Errorf("got %+v, %v", account, err)
	}
	for _, name := range []string{"no-such-user-here", "0"} {
		if _, err := lookup(name); err == nil || !strings.Contains(err.Error(), "has no account") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
