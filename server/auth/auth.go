// Package auth tells a server who is calling, from an API key or a JSON Web
// Token that is sent as a Bearer token:
//
//	bearer, err := auth.New(ctx, &auth.Options{Keys: []auth.Key{{Name: "shop", Key: key}}})
//	handler := server.New(rt, &server.Options{Authenticate: bearer.Authenticate})
//
// A key's threads belong to "key:NAME" and a token's to "jwt:SUB", so that
// neither can pass for the other. Tools get NAME or SUB as {user.id}.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/freshet-run/freshet/server"
)

// Options say who may call.
type Options struct {
	Keys []Key
	JWT  *JWT
	// Logger hears of short keys, and when an issuer's keys cannot be fetched.
	// The default is slog's.
	Logger *slog.Logger
}

// A Key is an API key. Keys with one name share their threads, so that one can
// replace another.
type Key struct {
	Name, Key string
	Admin     bool
}

// guessableLength is the length below which a key gets a warning.
const guessableLength = 16

// A Bearer checks Bearer tokens. It is safe for concurrent use.
type Bearer struct {
	// Looking up a digest takes no longer for a guess that is nearly right.
	keys   map[[sha256.Size]byte]server.Caller
	tokens *verifier // nil without JWT
}

// New checks the options. With a JWKS URL it fetches the issuer's keys, and
// keeps them fresh until ctx ends. With nil options nobody may call.
func New(ctx context.Context, opts *Options) (*Bearer, error) {
	opts = cmp.Or(opts, &Options{})
	logger := cmp.Or(opts.Logger, slog.Default())
	b := &Bearer{keys: map[[sha256.Size]byte]server.Caller{}}
	for i, key := range opts.Keys {
		digest := sha256.Sum256([]byte(key.Key))
		switch _, repeated := b.keys[digest]; {
		case key.Name == "" || key.Key == "":
			return nil, fmt.Errorf("apiKeys[%d] needs a name and a key that are not empty", i)
		case repeated:
			return nil, fmt.Errorf("apiKeys[%d] has the same key as an earlier one; give each its own", i)
		case len(key.Key) < guessableLength:
			logger.Warn("an API key is short enough to guess; make one with: openssl rand -hex 32", "name", key.Name)
		}
		b.keys[digest] = server.Caller{ID: "key:" + key.Name, User: map[string]string{"id": key.Name}, Admin: key.Admin}
	}
	if opts.JWT != nil {
		var err error
		b.tokens, err = newVerifier(ctx, opts.JWT, logger)
		if err != nil {
			return nil, fmt.Errorf("jwt %w", err)
		}
	}
	return b, nil
}

// Authenticate is a [server.Options.Authenticate].
func (b *Bearer) Authenticate(r *http.Request) (server.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if token == "" || !strings.EqualFold(scheme, "Bearer") {
		return server.Caller{}, errors.New("send an API key or a token in the header Authorization: Bearer …")
	}
	if caller, ok := b.keys[sha256.Sum256([]byte(token))]; ok {
		return caller, nil
	}
	if b.tokens == nil || strings.Count(token, ".") != 2 {
		return server.Caller{}, errors.New("the API key is not one of this server's")
	}
	return b.tokens.verify(r.Context(), token)
}
