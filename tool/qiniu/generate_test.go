package qiniu_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshet-run/freshet/tool/internal/hosted/hostedtest"
	"github.com/freshet-run/freshet/tool/qiniu"
)

const (
	prompt    = `{"prompt":"a heron"}`
	postImage = `POST /images/generations {"model":"kling-v2-1","prompt":"a heron"}`
	postKling = `POST /videos {"aspect_ratio":"16:9","duration":"5","model":"kling-video-o1","prompt":"a heron"}`
	postVeo   = `POST /videos/generations {"instances":[{"prompt":"a heron"}],"model":"veo-3.1","parameters":{"aspectRatio":"16:9","durationSeconds":8}}`
	getKling  = "GET /videos/qvideo-1"
	video     = `{"videos":["https://cdn.example/v.mp4?e=1&t=2"]}`
)

var (
	started  = exchange{postKling, 0, `{"id":"qvideo-1"}`}
	pending  = exchange{getKling, 0, `{"status":"in_progress","task_result":null,"error":null}`}
	broken   = exchange{getKling, 503, `{"message":"busy"}`}
	finished = exchange{getKling, 0, `{"status":"completed","task_result":{"videos":[{"url":"https://cdn.example/v.mp4?e=1&t=2","duration":"5"}]}}`}
)

func times(n int, e exchange) []exchange { return slices.Repeat([]exchange{e}, n) }

func TestImageGenerate(t *testing.T) {
	const saved = `{"images":["https://freshet.example/media/1"]}`
	now := func(reply string) []exchange { return []exchange{{postImage, 0, reply}} }
	later := func(reply string) []exchange {
		const get = "GET /images/tasks/t1"
		return append(now(`{"task_id":"t1"}`), exchange{get, 0, `{"status":"processing"}`}, exchange{get, 0, reply})
	}
	for name, c := range map[string]struct {
		script []exchange
		want   string
	}{
		"sync":      {now(`{"id":"r1","data":[{"index":0,"b64_json":"` + hostedtest.PNGBase64 + `"}],"output_format":"png"}`), saved},
		"data URL":  {later(`{"status":"succeed","data":[{"url":"data:image/png;base64,` + hostedtest.PNGBase64 + `"}]}`), saved},
		"async":     {later(`{"status":"SUCCEED","data":[{"index":0,"url":"https://cdn.example/i.png"}]}`), `{"images":["https://cdn.example/i.png"]}`},
		"failed":    {later(`{"status":"failed","status_message":"unsafe prompt"}`), "error: image task t1 failed: unsafe prompt"},
		"empty":     {later(`{"status":"succeed","data":[]}`), "error: returned no image"},
		"HTML":      {now(`{"data":[{"b64_json":"PGh0bWw+PC9odG1sPg=="}]}`), "error: nor image data"},
		"script":    {now(`{"data":[{"url":"javascript:void(0)"}]}`), "error: neither an http address"},
		"no task":   {now(`{"error":"no balance"}`), "error: no balance"},
		"not again": {[]exchange{{postImage, 503, ""}}, "error: HTTP 503"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var host hostedtest.Host
				expect(t, host.Run(t.Context(), must(qiniu.ImageGenerate("", standIn(t, c.script...))), prompt), c.want)
				if (c.want == saved) != slices.Equal(host.Saved, []string{"image/png " + hostedtest.PNG}) {
					t.Errorf("saved %q", host.Saved)
				}
			})
		})
	}
}

func TestVideoGenerate(t *testing.T) {
	veo := func(reply string) []exchange {
		return []exchange{{postVeo, 0, `{"id":"videos-1"}`}, {"GET /videos/generations/videos-1", 0, reply}}
	}
	kling := func(polls ...[]exchange) []exchange { return append([]exchange{started}, slices.Concat(polls...)...) }
	poll := func(status int, reply string) []exchange { return []exchange{{getKling, status, reply}} }
	done := times(1, finished)
	for name, c := range map[string]struct {
		model   string
		script  []exchange
		want    string
		seconds time.Duration // on the fake clock
	}{
		"slow": {"", kling(times(199, pending), done), video, 600},
		"v3":   {"kling-v3", []exchange{{`POST /videos {"aspect_ratio":"16:9","model":"kling-v3","prompt":"a heron","seconds":"5"}`, 0, started.reply}, finished}, video, 3},
		"sora": {"sora-2", []exchange{{strings.Replace(postKling, "kling-video-o1", "sora-2", 1), 0, started.reply}, finished}, video, 3},

		"veo":          {"veo-3.1", veo(`{"status":"Completed","data":{"videos":[{"url":"https://cdn.example/v.mp4?e=1&t=2"}]}}`), video, 3},
		"veo failed":   {"veo-3.1", veo(`{"status":"Failed","message":"no capacity"}`), "error: videos-1 failed: no capacity", 3},
		"veo filtered": {"veo-3.1", veo(`{"status":"Completed","data":{"raiMediaFilteredCount":1}}`), "error: content filter", 3},

		"failed":       {"", kling(poll(0, `{"status":"FAILED","error":{"code":7,"message":"bad `+key+`"}}`)), "error: failed: bad [redacted] (code 7)", 3},
		"odd statuses": {"", kling(poll(0, `{"status":"Uploading"}`), poll(0, `{"status":"not_completed"}`), poll(0, `{}`), done), video, 12},
		"flaky":        {"", kling(times(4, broken), times(1, pending), poll(0, "<html>"), poll(0, "hang"), done), video, 93 + 3 + 6 + 60 + 12},
		"rate limited": {"", kling(poll(429, ""), done), video, 43},
		"down":         {"", kling(times(4, broken), poll(0, `{"error":"lost"}`)), "error: qvideo-1, which may still finish and be charged for: 5 polls in a row failed: qiniu answered: lost", 93},

		"id is data": {"", []exchange{{postKling, 0, `{"id":"../a/b?c#%d"}`}, {"GET /videos/..%2Fa%2Fb%3Fc%23%25d", 0, finished.reply}}, video, 3},
		"id is dots": {"", []exchange{{postKling, 0, `{"id":".."}`}}, "error: not the JSON", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				expect(t, run(t, must(qiniu.VideoGenerate(c.model, standIn(t, c.script...))), prompt), c.want)
				if waited := time.Since(start); waited != c.seconds*time.Second {
					t.Errorf("waited %v, want %d s", waited, c.seconds)
				}
			})
		})
	}
}

func TestInterruptedTaskIsNotBoughtAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		generate := must(qiniu.VideoGenerate("", standIn(t, started, pending, finished)))
		var host hostedtest.Host
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(4*time.Second, cancel)
		expect(t, host.Run(ctx, generate, prompt), "error: context canceled")
		if want := []string{"Generating the video", "Generating the video: in_progress"}; !slices.Equal(host.Messages, want) {
			t.Errorf("progress %q, want %q", host.Messages, want)
		}
		expect(t, host.Run(t.Context(), generate, prompt), video)
	})
}

func TestFailingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := standIn(t, exchange{postImage, 0, `{"data":[{"b64_json":"` + hostedtest.PNGBase64 + `"}]}`}, started, finished)
		host := hostedtest.Host{Fault: errors.New("disk full")}
		expect(t, host.Run(t.Context(), must(qiniu.ImageGenerate("", opts)), prompt), "error: could not be saved: disk full")
		expect(t, host.Run(t.Context(), must(qiniu.VideoGenerate("", opts)), prompt), video)
	})
}
