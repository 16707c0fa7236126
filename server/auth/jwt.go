package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/server"
)

// JWT says which tokens are accepted. They must have sub and exp, and their
// holders are never admins.
type JWT struct {
	// JWKSURL is where the issuer publishes its public keys. In its place,
	// Secret is a shared one of at least 32 bytes.
	JWKSURL, Secret string
	// Issuer and Audience are required.
	Issuer, Audience string
}

const (
	clockSkew    = 30 * time.Second
	fetchTimeout = 5 * time.Second
	// A withdrawn key works for at most refreshEvery. A token with an unknown
	// key causes a fetch, but anyone can send one, so only every refetchEvery.
	refreshEvery = 10 * time.Minute
	refetchEvery = 10 * time.Second
)

type verifier struct {
	parser    *jwt.Parser
	secret    []byte
	published keyfunc.Keyfunc // nil with a secret
}

func newVerifier(ctx context.Context, opts *JWT, logger *slog.Logger) (*verifier, error) {
	v, methods := &verifier{secret: []byte(opts.Secret)}, []string{"HS256", "HS384", "HS512"}
	var err error
	switch {
	case opts.Issuer == "" || opts.Audience == "":
		err = errors.New("needs an issuer and an audience, or a token made for another service would pass")
	case (opts.JWKSURL == "") == (opts.Secret == ""):
		err = errors.New("needs either jwksURL or secret")
	case opts.JWKSURL != "":
		methods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
		v.published, err = fetchKeys(ctx, opts.JWKSURL, logger)
	case len(opts.Secret) < 32:
		err = errors.New("needs a secret of at least 32 bytes, as a shorter one can be worked out from any token; make one with: openssl rand -hex 32")
	}
	v.parser = jwt.NewParser(jwt.WithValidMethods(methods), jwt.WithIssuer(opts.Issuer), jwt.WithAudience(opts.Audience),
		jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew), jwt.WithJSONNumber())
	return v, err
}

func fetchKeys(ctx context.Context, address string, logger *slog.Logger) (keyfunc.Keyfunc, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("needs a jwksURL such as https://issuer.example/.well-known/jwks.json")
	}
	if u.Scheme == "http" && !server.IsLoopback(u.Host) {
		logger.Warn("jwksURL is not https, so whoever can change its traffic can pass for any user")
	}
	return keyfunc.NewDefaultOverrideCtx(ctx, []string{address}, keyfunc.Override{
		HTTPTimeout:       fetchTimeout,
		RefreshInterval:   refreshEvery,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(refetchEvery), 1),
		RateLimitWaitMax:  fetchTimeout, // it bounds the fetch too
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) {
				logger.Warn("the issuer's keys could not be fetched", "url", httpx.Display(u), "error", httpx.Explain(err))
			}
		},
	})
}

// faults are the reasons that a sender is told. The library's own texts may
// quote the token.
var faults = []error{
	jwt.ErrTokenExpired, jwt.ErrTokenNotValidYet, jwt.ErrTokenInvalidIssuer, jwt.ErrTokenInvalidAudience,
	jwt.ErrTokenRequiredClaimMissing, jwt.ErrTokenMalformed,
}

func (v *verifier) verify(ctx context.Context, token string) (server.Caller, error) {
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(token, claims, func(t *jwt.Token) (any, error) {
		if v.published == nil {
			return v.secret, nil
		}
		// Others are waiting for this fetch too, so its sender cannot call it off.
		return v.published.KeyfuncCtx(context.WithoutCancel(ctx))(t)
	})
	if err != nil {
		return server.Caller{}, v.explain(ctx, err)
	}
	subject, _ := claims.GetSubject()
	if subject == "" {
		return server.Caller{}, errors.New("the token has no sub")
	}
	user := map[string]string{}
	for name, value := range claims {
		switch value.(type) {
		case string, bool, json.Number:
			if !slices.Contains([]string{"exp", "iat", "nbf", "jti"}, name) { // these are about the token
				user[name] = fmt.Sprint(value)
			}
		}
	}
	user["id"] = subject
	return server.Caller{ID: "jwt:" + subject, User: user}, nil
}

func (v *verifier) explain(ctx context.Context, err error) error {
	if i := slices.IndexFunc(faults, func(fault error) bool { return errors.Is(err, fault) }); i >= 0 {
		return faults[i]
	}
	if v.published != nil {
		if keys, _ := v.published.Storage().KeyReadAll(ctx); len(keys) == 0 {
			return fmt.Errorf("%w: the issuer's keys have not been fetched", server.ErrCannotAuthenticate)
		}
	}
	return jwt.ErrTokenSignatureInvalid
}
