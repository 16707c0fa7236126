// An agent's AG-UI endpoint in a server of your own, with threads that outlive
// the process. It needs ANTHROPIC_API_KEY.
//
//	curl -N 127.0.0.1:8080/agent -d '{"threadId": "t1", "runId": "r1",
//		"messages": [{"id": "m1", "role": "user", "content": "Hello"}]}'
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/provider/anthropic"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/store/sqlite"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	flag.Parse()

	ctx := context.Background()
	store, err := sqlite.Open(ctx, "freshet.db", nil)
	if err != nil {
		log.Fatal(err)
	}
	agent := &freshet.Agent{Name: "guide", Model: anthropic.New("claude-sonnet-5-6", nil)}
	rt := freshet.New(&freshet.Options{Store: store, Agents: []*freshet.Agent{agent}})
	go rt.Maintain(ctx) // resumes the runs that a crash interrupted

	// Before others can reach this, set Options.Authenticate: it gives each
	// user threads of their own.
	mux := http.NewServeMux()
	mux.Handle("POST /agent", server.AGUI(rt, agent, nil))

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s/agent", listener.Addr())
	log.Fatal((&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}
