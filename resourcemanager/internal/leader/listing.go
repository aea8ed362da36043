package leader

import (
	"cmp"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/resourcemanager/internal/state"
)

const (
	defaultPage = 100
	largestPage = 1000
)

// Listing is every application at one moment. It shares nothing that changes,
// so searching and sorting it need not hold the Leader up.
type Listing struct {
	caller  Caller
	live    []listed
	history []*state.Record
}

type listed struct {
	id   api.AppID
	view *pb.Application
}

// ListApplications captures what the caller may see.
func (l *Leader) ListApplications(caller Caller) Listing {
	listing := Listing{caller: caller, history: l.state.History}
	for id, a := range l.apps {
		if caller.Administrator || a.User == caller.User {
			listing.live = append(listing.live, listed{id, l.summary(a)})
		}
	}
	return listing
}

// Page returns the applications that a request selects, newest first.
func (g Listing) Page(request *pb.ListApplicationsRequest) (*pb.ListApplicationsResponse, error) {
	search := strings.ToLower(request.GetSearch())
	selected := func(view *pb.Application) bool {
		return (g.caller.Administrator || view.GetUser() == g.caller.User) && matches(view, request, search)
	}
	found := slices.DeleteFunc(slices.Clone(g.live), func(item listed) bool { return !selected(item.view) })
	for _, record := range slices.Backward(g.history) {
		if selected(record.View) {
			found = append(found, listed{record.ID, record.View})
		}
	}
	slices.SortFunc(found, func(a, b listed) int { return b.id.Compare(a.id) })

	response := &pb.ListApplicationsResponse{Total: uint32(len(found))}
	if request.GetPage() != "" {
		from, err := api.ParseAppID(request.GetPage())
		if err != nil {
			return nil, api.Errorf(connect.CodeInvalidArgument, "page %.100q is not the next_page of a listing", request.GetPage())
		}
		skip, _ := slices.BinarySearchFunc(found, from, func(item listed, id api.AppID) int { return id.Compare(item.id) })
		found = found[skip:]
	}
	if limit := int(min(cmp.Or(request.GetLimit(), defaultPage), largestPage)); len(found) > limit {
		response.NextPage, found = found[limit].view.GetId(), found[:limit]
	}
	for _, item := range found {
		response.Applications = append(response.Applications, item.view)
	}
	return response, nil
}

func matches(view *pb.Application, request *pb.ListApplicationsRequest, search string) bool {
	allows := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	contains := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return (len(request.GetStates()) == 0 || slices.Contains(request.GetStates(), view.GetState())) &&
		allows(request.GetUser(), view.GetUser()) && allows(request.GetRunId(), view.GetRunId()) &&
		(allows(request.GetQueue(), view.GetQueue()) || strings.HasPrefix(view.GetQueue(), request.GetQueue()+".")) &&
		(search == "" || contains(view.GetId()) || contains(view.GetName()) || contains(view.GetUser()) || contains(view.GetQueue()))
}
