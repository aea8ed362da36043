package yarnrest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/hadoop/yarnid"
)

const pageSize = 1000

// eachApp visits the applications that query matches, newest first, until visit returns false.
func (r *request) eachApp(query *pb.ListApplicationsRequest, visit func(*pb.Application) bool) error {
	query.Limit = pageSize
	for {
		page, err := r.cluster.ListApplications(r.Context(), query)
		if err != nil {
			return err
		}
		for _, app := range page.GetApplications() {
			if !visit(app) {
				return nil
			}
		}
		if query.Page = page.GetNextPage(); query.Page == "" {
			return nil
		}
	}
}

// inStates returns a query that leaves it to the managers to pass over applications in other states.
func inStates(names []string) (*pb.ListApplicationsRequest, error) {
	query := &pb.ListApplicationsRequest{}
	for _, name := range names {
		states, err := yarnid.ParseState(name)
		if err != nil {
			return nil, api.Invalid(err)
		}
		query.States = append(query.States, states...)
	}
	return query, nil
}

// filter is the query of a listing.
type filter struct {
	states, finalStatus, types, tags []string
	name                             string
	limit                            int64
	started, finished                span
}

type span struct{ begin, end int64 }

func (s span) holds(ms int64) bool { return s.begin <= ms && ms <= s.end }

func (r *request) filter() (filter, error) {
	var failures []error
	number := func(name string, least, fallback int64) int64 {
		text := r.URL.Query().Get(name)
		n, err := strconv.ParseInt(cmp.Or(text, strconv.FormatInt(fallback, 10)), 10, 64)
		if err != nil || n < least {
			failures = append(failures, api.Invalid(fmt.Errorf("%s is %q; it must be a whole number, at least %d", name, text, least)))
		}
		return n
	}
	period := func(name string) span {
		begin := number(name+"Begin", 0, 0)
		return span{begin, number(name+"End", begin, math.MaxInt64)}
	}
	f := filter{
		states: r.list("states", "state"), finalStatus: r.list("finalStatus"), types: r.list("applicationTypes"), tags: r.list("applicationTags"),
		name: r.URL.Query().Get("name"), limit: number("limit", 1, math.MaxInt64), started: period("startedTime"), finished: period("finishedTime"),
	}
	failures = append(failures, checkAmong(f.finalStatus, "final status", "UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"))
	return f, errors.Join(failures...)
}

func (f filter) passes(app *pb.Application) bool {
	return allows(f.states, yarnid.State(app.GetState())) && allows(f.finalStatus, yarnid.FinalStatus(app.GetState())) &&
		allows(f.types, yarnid.Type(app)) && allows(f.tags, app.GetTags()...) && (f.name == "" || f.name == app.GetName()) &&
		f.started.holds(app.GetSubmittedMs()) && f.finished.holds(app.GetFinishedMs())
}

type appList struct {
	Apps []appInfo `json:"app"`
}

func (r *request) apps() (appList, error) {
	list := appList{Apps: []appInfo{}}
	f, err := r.filter()
	if err != nil {
		return list, err
	}
	query, err := inStates(f.states)
	if err != nil {
		return list, err
	}
	query.User, query.Queue = r.URL.Query().Get("user"), strings.TrimPrefix(r.URL.Query().Get("queue"), rootQueue+".")
	err = r.eachApp(query, func(app *pb.Application) bool {
		if f.passes(app) {
			list.Apps = append(list.Apps, r.describeApp(app))
		}
		return int64(len(list.Apps)) < f.limit
	})
	return list, err
}

type statList struct {
	Items []statItem `json:"statItem"`
}

type statItem struct {
	State string `json:"state"`
	Type  string `json:"type"`
	Count int    `json:"count"`
}

func (r *request) statistics() (list statList, err error) {
	states, types := r.list("states"), r.list("applicationTypes")
	if len(types) > 1 {
		return list, api.Invalid(errors.New("applicationTypes may name one type at most"))
	}
	query, err := inStates(states)
	if err != nil {
		return list, err
	}
	counts := map[string]int{}
	err = r.eachApp(query, func(app *pb.Application) bool {
		if allows(types, yarnid.Type(app)) {
			counts[yarnid.State(app.GetState())]++
		}
		return true
	})
	for _, state := range slices.DeleteFunc(yarnid.States(), func(state string) bool { return !allows(states, state) }) {
		list.Items = append(list.Items, statItem{state, cmp.Or(strings.ToLower(strings.Join(types, "")), "*"), counts[state]})
	}
	return list, err
}
