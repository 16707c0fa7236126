package config

import (
	"net/url"
	"strings"
	"time"
)

// Server holds the settings of the server. Its durations have their defaults
// filled in; a limit that is zero means the default of package server.
type Server struct {
	APIKeys   []APIKey `key:"apiKeys" doc:"Keys that callers send as Bearer tokens. With neither apiKeys nor jwt, the server answers only on localhost."`
	JWT       *JWT     `key:"jwt" doc:"Accept JSON Web Tokens as Bearer tokens. Their claims fill in {user.NAME}."`
	CORS      []string `key:"cors" doc:"The origins whose pages may call the server, such as http://localhost:3000."`
	PublicURL string   `key:"publicURL" doc:"Where callers reach the server, for links to generated media."`
	Limits    Limits   `key:"limits" doc:"What the server takes before it refuses."`
	Log       Log      `key:"log" doc:"What the server writes to standard error."`

	// Retention is how long an unused thread is kept. Zero is for ever.
	Retention time.Duration `key:"retention,off" doc:"Delete threads unused for this long, such as 30d. Off by default."`
	// HeartbeatTimeout is how long a process may be silent before its runs are taken over.
	HeartbeatTimeout time.Duration `key:"heartbeatTimeout" doc:"How long a process may be silent before another takes over its runs. Default 10s."`
	// DisconnectGrace is how long a run without clients waits for one to rejoin.
	DisconnectGrace time.Duration `key:"disconnectGrace" doc:"How long a run whose last client has left waits for one to rejoin. Default 15s."`
	// DrainTimeout is how long a shutdown waits for running tools.
	DrainTimeout time.Duration `key:"drainTimeout" doc:"How long a shutdown waits for running tools. Default 30s."`
}

var defaultServer = Server{HeartbeatTimeout: 10 * time.Second, DisconnectGrace: 15 * time.Second, DrainTimeout: 30 * time.Second}

// HasAuth reports whether callers must say who they are.
func (s Server) HasAuth() bool { return len(s.APIKeys) > 0 || s.JWT != nil }

func (s Server) check(n *node) error {
	for i, origin := range s.CORS {
		u, err := url.Parse(origin)
		switch item := n.get("cors").children[i]; {
		case origin == "":
		case strings.Contains(origin, "*") && !s.HasAuth():
			return item.errorf("may hold a * only with apiKeys or jwt: without them, any page that it allows is an admin")
		case origin != "*" && (err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host):
			return item.errorf("must be an origin, with no path and no slash at its end, such as http://localhost:3000")
		}
	}
	if u, err := url.Parse(s.PublicURL); s.PublicURL != "" && (err != nil || u.Host == "" || u.Scheme == "" || u.User != nil || u.RawQuery != "") {
		return n.at("publicURL").errorf("must be an address such as https://agents.example.com")
	}
	return nil
}

// An APIKey lets a caller in.
type APIKey struct {
	Name  string `key:"name,required" doc:"Who has the key. Keys with one name share their threads, so a key can be replaced."`
	Key   string `key:"key,required" doc:"Best written as ${NAME}. Make one with: openssl rand -hex 32"`
	Admin bool   `key:"admin" doc:"Whether the key sees every thread, and may use the admin routes."`
}

// JWT says which tokens let a caller in.
type JWT struct {
	JWKSURL  string `key:"jwksURL" doc:"Where the issuer publishes its public keys."`
	Secret   string `key:"secret" doc:"In place of jwksURL, a shared secret of at least 32 bytes."`
	Issuer   string `key:"issuer,required" doc:"What the iss claim must be."`
	Audience string `key:"audience,required" doc:"What the aud claim must hold."`
}

// Limits bound what callers can ask of the server.
type Limits struct {
	MaxBodyBytes      int64         `key:"maxBodyBytes" min:"1" doc:"The size of a request. Default 67108864 (64 MiB)."`
	MaxMessages       int           `key:"maxMessages" min:"1" doc:"The messages in a request. Default 50000."`
	MaxRuns           int           `key:"maxRuns" min:"1" doc:"The runs going on at once. Open requests may be twice as many, plus 100. Default 10000."`
	MaxRunsPerCaller  int           `key:"maxRunsPerCaller" min:"1" doc:"The same, for one key or user. Default 5000."`
	RequestsPerSecond int           `key:"requestsPerSecond" min:"1" doc:"The requests of one key or user. Default 10000."`
	HeaderTimeout     time.Duration `key:"headerTimeout" doc:"How long a client may take to send its headers. Default 10s."`
	BodyTimeout       time.Duration `key:"bodyTimeout" doc:"How long a client may take to send its whole request. Default 5m."`
	IdleTimeout       time.Duration `key:"idleTimeout" doc:"How long a connection may stay open between requests. Default 2m."`
}

// Log says how the server logs.
type Log struct {
	Format string `key:"format" enum:"text json" doc:"Default text."`
	Level  string `key:"level" enum:"debug info warn error" doc:"Default info. With debug, every run that ends gets a line, not only those that fail."`
}
