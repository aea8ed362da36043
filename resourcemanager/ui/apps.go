package ui

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/api"
	"github.com/bobbin/bobbin/api/client"
	"github.com/bobbin/bobbin/api/pb"
	"github.com/bobbin/bobbin/internal/console"
)

type appsPage struct {
	Search, State string
	States        []string
	paged[*pb.Application]
}

func loadApps(r *http.Request, c *client.Client) (appsPage, error) {
	page := appsPage{Search: r.FormValue("search"), State: r.FormValue("state"), States: api.StateWords()}
	request := &pb.ListApplicationsRequest{Search: page.Search, Limit: pageSize, Page: r.FormValue("page")}
	if state, err := api.ParseState(page.State); err == nil {
		request.States = append(request.States, state)
	}
	answer, err := c.ListApplications(r.Context(), request)
	page.paged = newPaged(r, answer.GetApplications(), int(answer.GetTotal()), answer.GetNextPage())
	return page, err
}

type appPage struct {
	App      *pb.Application
	Report   *pb.Report
	Timeline *timeline
	Tables   []table
	Counters [][]*pb.Counter // by group
}

func loadApp(r *http.Request, c *client.Client) (appPage, error) {
	answer, err := c.GetApplication(r.Context(), &pb.GetApplicationRequest{Id: r.PathValue("id"), Report: pb.ReportDetail_REPORT_DETAIL_FULL})
	if err != nil {
		return appPage{}, err
	}
	page := appPage{App: answer.GetApplication(), Report: answer.GetReport()}
	if page.Report == nil {
		page.Report = new(pb.Report)
	}
	page.Timeline = newTimeline(page.App, page.Report, time.Now())
	for _, t := range page.Report.GetTables() {
		page.Tables = append(page.Tables, newTable(t))
	}
	page.Counters = console.CounterGroups(page.Report)
	return page, nil
}

func killApp(r *http.Request, c *client.Client) (appPage, error) {
	_, err := c.KillApplication(r.Context(), &pb.KillApplicationRequest{Id: r.PathValue("id"), Reason: "from the web UI"})
	if err != nil {
		return appPage{}, err
	}
	return loadApp(r, c)
}

// table is a master's table. If its last column holds numbers, each row gets a bar.
type table struct {
	*pb.Table
	Rows []tableRow
	Bars bool
}

type tableRow struct {
	Cells    []string
	Fraction float64
}

func newTable(source *pb.Table) table {
	t := table{Table: source, Bars: len(source.GetRows()) > 1}
	largest := 0.0
	for _, row := range source.GetRows() {
		cells := row.GetCells()
		if len(cells) == 0 {
			continue
		}
		amount, err := strconv.ParseFloat(strings.TrimSuffix(cells[len(cells)-1], "%"), 64)
		t.Bars = t.Bars && err == nil && amount >= 0
		t.Rows, largest = append(t.Rows, tableRow{cells, amount}), max(largest, amount)
	}
	if t.Bars = t.Bars && largest > 0; t.Bars {
		for i := range t.Rows {
			t.Rows[i].Fraction /= largest
		}
	}
	return t
}
