package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"flag"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"
)

// streamsPerConnection is how many requests one HTTP/2 connection to the model carries at once.
const streamsPerConnection = 100

func modelMain(args []string) error {
	flags := flag.NewFlagSet("model", flag.ExitOnError)
	addr := flags.String("addr", "127.0.0.1:18080", "listen address")
	certFile := flags.String("cert", "", "write the certificate that clients must trust to this file")
	flags.Parse(args)
	host, _, _ := net.SplitHostPort(*addr)
	if err := requireLoopback(host); err != nil {
		return err
	}
	if *certFile == "" {
		return errors.New("-cert is required")
	}
	server, certificate, err := newModelServer()
	if err != nil {
		return err
	}
	if err := os.WriteFile(*certFile, certificate, 0o644); err != nil {
		return err
	}
	debug.SetGCPercent(400) // the model's memory is not measured, but its CPU time limits the load
	server.Addr = *addr
	return server.ListenAndServeTLS("", "")
}

// newModelServer returns a TLS server for the model and the tool, and its new certificate as PEM.
// Like a vendor's, it offers HTTP/2 and HTTP/1.1 and lets the client choose.
func newModelServer() (*http.Server, []byte, error) {
	certificate, err := newCertificate()
	if err != nil {
		return nil, nil, err
	}
	counter := newTrafficCounter()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", counter.countRequests(newModel().complete))
	mux.HandleFunc("POST /lookup", lookup)
	mux.Handle("GET /traffic", counter)
	server := &http.Server{
		Handler:   mux,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: streamsPerConnection},
		ConnState: counter.countConnection,
	}
	return server, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), nil
}

// newCertificate makes a self-signed certificate for loopback. Its key is never written anywhere.
func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "benchmark model"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(7 * 24 * time.Hour),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
