package e2e

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs; it is skipped by default")

const soakStreams = 2000

// TestSoak holds streams open against the binary, with clients that read
// slowly, leave and come back, and watches the server's goroutines and memory.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("run it with -soak 10m")
	}
	s := newProject(t, fmt.Sprintf(`providers: {p: {wire: openai-chat, baseURL: %q}}
agents: {a: {model: p/m}}
server: {disconnectGrace: 2s}`, toolService(t, dribble))).serve()
	idle := s.gauge("go_goroutines")

	ctx, stop := context.WithTimeout(t.Context(), *soak)
	defer stop()
	var group sync.WaitGroup
	tally := &soakTally{client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: soakStreams}}}
	for i := range soakStreams {
		group.Go(func() { tally.converse(ctx, s, i) })
	}
	const samples = 30
	series := map[string][]float64{}
	for range samples {
		pause(ctx, *soak/(samples+1))
		for _, name := range []string{"go_goroutines", "go_memstats_next_gc_bytes", "go_memstats_sys_bytes", `freshet_runs_active{agent="a"}`} {
			series[name] = append(series[name], s.gauge(name))
		}
	}
	group.Wait()
	tally.client.CloseIdleConnections()

	t.Logf("%d runs read to their end, %d left, %d rejoined", tally.finished.Load(), tally.left.Load(), tally.rejoined.Load())
	for name, values := range series {
		// The first third is for warming up.
		middle, last := median(values[samples/3:2*samples/3]), median(values[2*samples/3:])
		t.Logf("%s: %.0f, then %.0f", name, middle, last)
		if last > 1.15*middle {
			t.Errorf("%s grows: %.0f", name, values)
		}
	}
	if open := median(series[`freshet_runs_active{agent="a"}`]); open < 0.9*soakStreams {
		t.Errorf("only %.0f runs were going on", open)
	}
	// Idle connections to the model take a while to close.
	for deadline := time.Now().Add(3 * time.Minute); s.gauge("go_goroutines") > idle+10; pause(t.Context(), time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("%.0f goroutines are left, of %.0f before", s.gauge("go_goroutines"), idle)
		}
	}
	t.Logf("goroutines: %.0f before, %.0f after", idle, s.gauge("go_goroutines"))
}

// dribble is a model that takes ten seconds to answer. Unlike the mock, it
// keeps no requests.
func dribble(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for i := 0; i < 20 && pause(r.Context(), 500*time.Millisecond); i++ {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"word "}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
}

type soakTally struct {
	client                   *http.Client
	finished, left, rejoined atomic.Int64
}

// converse is one client, who starts run after run until ctx ends.
func (c *soakTally) converse(ctx context.Context, s *process, id int) {
	random := rand.New(rand.NewPCG(7, uint64(id)))
	within := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	pause(ctx, within(10*time.Second))
	for n := 0; ctx.Err() == nil; n++ {
		thread, patience, slowness := fmt.Sprint(id, "-", n), time.Hour, time.Duration(0)
		switch random.IntN(10) {
		case 0:
			slowness = 700 * time.Millisecond
		case 1, 2, 3:
			patience = time.Second + within(8*time.Second)
		}
		input := fmt.Sprintf(`{"protocolVersion":"1.0","threadId":%q,"messages":[{"id":"m","role":"user","content":"Hi"}]}`, thread)
		if c.read(ctx, s, input, patience, slowness) {
			continue
		}
		c.left.Add(1)
		if random.IntN(2) == 0 {
			c.rejoined.Add(1)
			c.read(ctx, s, input, time.Hour, 0) // it brings nothing new
		}
	}
}

// read reports whether it saw the stream to its end.
func (c *soakTally) read(ctx context.Context, s *process, body string, patience, slowness time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v1/agents/a/agui", strings.NewReader(body))
	var last string
	resp, err := c.client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			if lines.Text() != "" && pause(ctx, slowness) {
				last = lines.Text()
			}
		}
	}
	if ctx.Err() != nil {
		return false
	}
	c.finished.Add(1)
	if !strings.Contains(last, "RUN_FINISHED") {
		s.t.Errorf("a stream ended with %q (%v)", last, err)
	}
	return true
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *process) gauge(name string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (.+)$`).FindStringSubmatch(s.call(http.StatusOK, http.MethodGet, "/metrics", ""))
	if match == nil {
		s.t.Fatalf("there is no metric %s", name)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
