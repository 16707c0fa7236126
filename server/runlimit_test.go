package server_test

import (
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet/server"
)

func TestARunThatWaitsForItsThreadCountsAndARefusalNamesTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := make(chan struct{})
		agent := using(waitingFor(open))
		s := newSite(t, server.Options{Limits: server.Limits{MaxRuns: 2, MaxRunsPerCaller: 2}}, agent)
		s.expect(202, "ann", runRoute, inBackground("t"))
		go s.run("ann", prompt("t"))
		synctest.Wait()
		holds(t, s.expect(429, "ann", runRoute, prompt("u")), "you have as many runs")
		holds(t, s.expect(503, "bob", runRoute, prompt("u")), "another run")
		close(open)
		synctest.Wait()
		s.run("bob", prompt("u"))
	})
}
