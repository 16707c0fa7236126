package server_test

import (
	"compress/gzip"
	"io"
	"regexp"
	"slices"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/server"
)

func TestTheConsoleLoadsWithoutAKey(t *testing.T) {
	s := newSite(t, server.Options{Welcome: server.Welcome{Notice: "For staff"}}, using())
	page := s.send("", "GET /", "")
	holds(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	files := regexp.MustCompile(`console/[\w.-]+`).FindAllString(page.Body.String(), -1)
	if !slices.Contains(files, "console/app.js") {
		t.Fatalf("the page names no script: %s", page.Body)
	}
	for _, file := range files {
		route := "GET /" + file
		plain := s.send("", route, "", "Accept-Encoding", "gzip;q=0, identity")
		if plain.Code != 200 || plain.Header().Get("Content-Type") == "" {
			t.Errorf("%s: status %d, header %v", file, plain.Code, plain.Header())
		}
		reader, err := gzip.NewReader(s.send("", route, "", "Accept-Encoding", "br, gzip").Body)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		if unpacked, _ := io.ReadAll(reader); string(unpacked) != plain.Body.String() {
			t.Errorf("%s differs when it is compressed", file)
		}
		s.expect(304, "", route, "", "If-None-Match", plain.Header().Get("ETag"))
	}
	s.expect(404, "", "GET /console/missing.js", "")
	s.expect(401, "", "GET /console/welcome", "")
	holds(t, s.get("ann", "/console/welcome"), "For staff")
}

func intervalsOf(s *site, who, query string) []freshet.Interval {
	s.t.Helper()
	return parse[struct{ Intervals []freshet.Interval }](s.t, s.get(who, "/v1/threads/t/timeline"+query)).Intervals
}

func TestATimelineFollowsASubagentAcrossAnApproval(t *testing.T) {
	pay := answering("pay")
	pay.Approval = true
	worker := using(pay)
	worker.Name = "worker"
	lead := scripted(freshettest.Call("worker", `{"task":"Go"}`), freshettest.Say("Done."))
	lead.Agents = []*freshet.Agent{worker}
	s := newSite(t, server.Options{}, lead)
	paused := s.run("ann", prompt("t"))
	resumed := s.run("ann", `{"threadId":"t","resume":[`+asJSON(freshet.Approve(paused.Interrupts[0].ID, nil))+`]}`)

	var got []string
	for _, interval := range intervalsOf(s, "ann", "") {
		name := interval.Type + " " + interval.Name
		if interval.SubagentRunID == paused.Interrupts[0].SubagentRunID {
			name = "  " + name
		}
		got = append(got, name)
		if interval.End.Before(interval.Start) {
			t.Errorf("%+v does not end", interval)
		}
	}
	const model = "model freshettest/scripted"
	want := []string{"run a", model, "  agent worker", "  " + model, "run a", "  agent worker", "  tool pay", "  " + model, model}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if last := intervalsOf(s, "ann", "?run="+resumed.RunID); len(last) != 5 {
		t.Errorf("the second run alone: %+v", last)
	}
}

func TestOnlyAdminsReadASummary(t *testing.T) {
	agent := using()
	agent.Memory = freshet.Memory{Type: freshet.MemorySummary, Window: 1}
	s := newSite(t, server.Options{}, agent)
	for range 3 {
		s.run("ann", prompt("t"))
	}
	for who, want := range map[string]string{"root": "All done.", "ann": ""} {
		intervals := intervalsOf(s, who, "")
		i := slices.IndexFunc(intervals, func(i freshet.Interval) bool { return i.Type == "compaction" })
		if i < 0 || intervals[i].Summary != want || len(intervals[i].Kept) != 3 {
			t.Errorf("%s: %+v", who, intervals)
		}
	}
}
