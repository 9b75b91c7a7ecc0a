package trace

import (
	"bytes"
	"cmp"
	_ "embed"
	"html/template"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
)

//go:embed report.html
var pageSource string

const laneWidth = 84

type page struct {
	*Report
	Title, Length string
	Lanes         []lane
	Width         int
	Omitted       int
	Rows          []row
	Searched      string
	Coverage      [][]string
}

type lane struct {
	Name string
	X    int
}

type row struct {
	Step
	Number   int
	Time     time.Duration
	From, To int // equal unless the step is a message
}

// Page is one web page that loads nothing else. It has the report, unless that is nil, and then what was searched.
func Page(report *Report, searched string, coverage [][]string) []byte {
	p := page{Title: "No failure was found"}
	if report != nil {
		p = pageOf(report)
	}
	p.Searched, p.Coverage = searched, coverage
	var out bytes.Buffer
	if err := template.Must(template.New("report").Parse(pageSource)).Execute(&out, p); err != nil {
		panic(err) // The template is ours.
	}
	return out.Bytes()
}

// pageOf has a lane for each process and server, and the tree at each step.
func pageOf(report *Report) page {
	p := page{Report: report, Title: report.Err.Error(), Length: report.length(), Omitted: max(len(report.Steps)-treesKept, 0)}
	var processes, servers []string
	for _, s := range report.Steps {
		processes, servers = append(processes, s.Process), append(servers, s.Server)
	}
	processes = distinct(processes)
	servers = slices.DeleteFunc(distinct(servers), func(name string) bool { return slices.Contains(processes, name) })
	names := slices.Concat(processes, servers)
	for i, name := range names {
		p.Lanes = append(p.Lanes, lane{name, i*laneWidth + laneWidth/2})
	}
	p.Width = len(p.Lanes) * laneWidth
	for i, s := range report.Steps[p.Omitted:] {
		var process, server int
		if s.Process != "" {
			process = p.Lanes[slices.Index(names, s.Process)].X
		}
		if s.Server != "" {
			server = p.Lanes[slices.Index(names, s.Server)].X
		}
		r := row{s, p.Omitted + i + 1, s.Time.Round(time.Millisecond), cmp.Or(process, server), cmp.Or(server, process)}
		if s.Kind == sched.StepReply {
			r.From, r.To = r.To, r.From
		}
		p.Rows = append(p.Rows, r)
	}
	return p
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
