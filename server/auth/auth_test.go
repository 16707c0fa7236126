package auth_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/server/auth"
)

const secret = "a-secret-that-has-thirty-two-bytes"

func newBearer(t *testing.T, opts auth.Options) func(header string) (server.Caller, error) {
	opts.Logger = slog.New(slog.DiscardHandler)
	bearer, err := auth.New(t.Context(), &opts)
	if err != nil {
		t.Fatal(err)
	}
	return func(header string) (server.Caller, error) {
		return bearer.Authenticate(&http.Request{Header: http.Header{"Authorization": {header}}})
	}
}

// sign returns the header for a good token with changes. Nil removes a claim.
func sign(method jwt.SigningMethod, key any, keyID string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": "issuer", "aud": []string{"freshet"}, "sub": "shop", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = keyID
	signed, _ := token.SignedString(key)
	return "Bearer " + signed
}

func TestKeysAndSharedSecrets(t *testing.T) {
	who := newBearer(t, auth.Options{
		Keys: []auth.Key{{Name: "shop", Key: "old"}, {Name: "shop", Key: "n.e.w"}, {Name: "ops", Key: "master", Admin: true}},
		JWT:  &auth.JWT{Secret: secret, Issuer: "issuer", Audience: "freshet"},
	})
	token := func(changes jwt.MapClaims) string { return sign(jwt.SigningMethodHS256, []byte(secret), "", changes) }
	shop := server.Caller{ID: "key:shop", User: map[string]string{"id": "shop"}}
	for header, want := range map[string]server.Caller{
		"Bearer old":    shop,
		"bearer  n.e.w": shop,
		"Bearer master": {ID: "key:ops", User: map[string]string{"id": "ops"}, Admin: true},
		token(jwt.MapClaims{"id": "ops", "admin": true, "org": int64(1<<53 + 1), "roles": []string{"x"}}): {
			ID: "jwt:shop", User: map[string]string{"id": "shop", "sub": "shop", "iss": "issuer", "admin": "true", "org": "9007199254740993"},
		},
	} {
		if got, err := who(header); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}

	for header, want := range map[string]string{
		"":             "Authorization: Bearer",
		"Bearer ":      "Authorization: Bearer",
		"Basic master": "Authorization: Bearer",
		"Bearer maste": "not one of this server's",
		"Bearer x.y.z": "malformed",

		token(jwt.MapClaims{"exp": time.Now().Add(-time.Minute).Unix()}): "expired",
		token(jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()}):    "not valid yet",
		token(jwt.MapClaims{"iss": "other"}):                             "issuer",
		token(jwt.MapClaims{"aud": "other"}):                             "audience",
		token(jwt.MapClaims{"exp": nil}):                                 "missing",
		token(jwt.MapClaims{"aud": nil}):                                 "missing",
		token(jwt.MapClaims{"sub": nil}):                                 "no sub",

		sign(jwt.SigningMethodHS256, []byte("another"), "", nil):               "signature",
		sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil): "signature",
	} {
		if got, err := who(header); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %+v, %v; want %q", header, got, err, want)
		}
	}
}

func TestPublishedKeys(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	var published atomic.Value // the id of the issuer's key
	var fetches atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		if published.Load() == nil {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"%v","x":%q}]}`, published.Load(), base64.RawURLEncoding.EncodeToString(public))
	}))
	defer issuer.Close()
	opts := auth.Options{JWT: &auth.JWT{JWKSURL: issuer.URL, Issuer: "issuer", Audience: "freshet"}}
	token := func(keyID string) string { return sign(jwt.SigningMethodEdDSA, private, keyID, nil) }

	if _, err := newBearer(t, opts)(token("first")); !errors.Is(err, server.ErrCannotAuthenticate) {
		t.Errorf("with the issuer away: %v", err)
	}
	published.Store("first")
	who := newBearer(t, opts)
	for _, keyID := range []string{"first", "rotated"} {
		published.Store(keyID)
		if got, err := who(token(keyID)); err != nil || got.ID != "jwt:shop" {
			t.Errorf("key %s: %+v, %v", keyID, got, err)
		}
	}
	before := fetches.Load()
	for _, header := range []string{token("first"), token("unknown"), sign(jwt.SigningMethodHS256, []byte(public), "rotated", nil)} {
		if _, err := who(header); !errors.Is(err, jwt.ErrTokenSignatureInvalid) {
			t.Errorf("%s: %v", header, err)
		}
	}
	if fetches.Load() != before {
		t.Error("bad tokens made it ask the issuer again at once")
	}
}

func TestUnsafeOptionsAreRefused(t *testing.T) {
	for want, opts := range map[string]auth.Options{
		"not empty":         {Keys: []auth.Key{{Name: "a"}}},
		"same key":          {Keys: []auth.Key{{Name: "a", Key: secret}, {Name: "b", Key: secret}}},
		"an audience":       {JWT: &auth.JWT{Secret: secret, Issuer: "i"}},
		"either":            {JWT: &auth.JWT{Issuer: "i", Audience: "a"}},
		"at least 32 bytes": {JWT: &auth.JWT{Secret: "short", Issuer: "i", Audience: "a"}},
		"a jwksURL such as": {JWT: &auth.JWT{JWKSURL: "keys.json", Issuer: "i", Audience: "a"}},
	} {
		if _, err := auth.New(t.Context(), &opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
