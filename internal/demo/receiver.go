package demo

import (
	"crypto/rand"
	"encoding/base64"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/freshet-run/freshet/webhook"
)

const maxBatchBytes = 16 << 20

// StartWebhook returns a webhook to a receiver on this machine, which accepts
// the batches whose signature is right. stop ends the receiver.
func StartWebhook(logger *slog.Logger) (hook *webhook.Webhook, stop func(), err error) {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	hook, err = webhook.New("http://"+listener.Addr().String()+"/events", &webhook.Options{Secret: secret, Logger: logger})
	if err != nil {
		_ = listener.Close()
		return nil, nil, err
	}
	receiver := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBatchBytes))
			if err != nil || verifier.Verify(body, r.Header) != nil {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}),
	}
	go func() { _ = receiver.Serve(listener) }() // a failure shows as undelivered events
	return hook, func() { _ = receiver.Close() }, nil
}
