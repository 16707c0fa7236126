package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
)

// traffic is what the model has served since it started.
type traffic struct {
	PID         int            // the model's process
	Connections int            // accepted, for the model and the tool
	Requests    map[string]int // completions, by protocol
}

// protocolsSince names the protocols of the completions that came after an earlier reading.
func (t traffic) protocolsSince(earlier traffic) (string, error) {
	var protocols []string
	for protocol, n := range t.Requests {
		if n > earlier.Requests[protocol] {
			protocols = append(protocols, protocol)
		}
	}
	if protocols == nil {
		return "", errors.New("the server did not call this model")
	}
	slices.Sort(protocols)
	return strings.Join(protocols, " and "), nil
}

// A trafficCounter counts the model's traffic, and serves the counts as JSON.
type trafficCounter struct {
	mu     sync.Mutex
	counts traffic
}

func newTrafficCounter() *trafficCounter {
	return &trafficCounter{counts: traffic{PID: os.Getpid(), Requests: map[string]int{}}}
}

func (c *trafficCounter) countRequests(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		c.counts.Requests[r.Proto]++
		c.mu.Unlock()
		next(w, r)
	}
}

func (c *trafficCounter) countConnection(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		c.mu.Lock()
		c.counts.Connections++
		c.mu.Unlock()
	}
}

func (c *trafficCounter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	json.NewEncoder(w).Encode(c.counts)
}

// readTraffic asks the model at origin for its counts.
func readTraffic(client *http.Client, origin string) (t traffic, err error) {
	resp, err := client.Get(origin + "/traffic")
	if err != nil {
		return t, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return t, fmt.Errorf("%s/traffic: %s", origin, resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&t)
	return t, err
}
