package socket_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/freshet-run/freshet/internal/socket"
)

// connect returns the two ends of a connection, lean or plain.
func connect(t *testing.T, lean bool) (client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dial := new(net.Dialer).DialContext
	if lean {
		listener, dial = socket.Listener(listener), socket.Dial(&net.Dialer{})
	}
	if client, err = dial(t.Context(), "tcp", listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	if server, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return client, server
}

func TestKeepsTheContractOfAConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		client, server := connect(t, true)
		return client, server, func() { client.Close(); server.Close() }, nil
	})
}

func TestBytesArriveInOrderWhateverTheSizes(t *testing.T) {
	client, server := connect(t, true)
	sent := make([]byte, 16<<20) // more than the kernel holds, so that the writer waits
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	size := func(random *rand.Rand) int { return random.IntN(1 << random.IntN(18)) }
	go func() {
		random := rand.New(rand.NewPCG(1, 1))
		rest := sent
		for len(rest) > 1<<20 {
			n, err := client.Write(rest[:size(random)])
			if rest = rest[n:]; err != nil {
				break
			}
		}
		_, _ = io.Copy(client, struct{ io.Reader }{bytes.NewReader(rest)})
		_ = client.(interface{ CloseWrite() error }).CloseWrite()
	}()
	var got bytes.Buffer
	for random, buf := rand.New(rand.NewPCG(2, 2)), make([]byte, 1<<18); got.Len() < len(sent)/2; {
		n, err := server.Read(buf[:size(random)])
		if got.Write(buf[:n]); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := io.Copy(&got, server); err != nil || !bytes.Equal(got.Bytes(), sent) {
		t.Fatalf("got %d of %d bytes, or others: %v", got.Len(), len(sent), err)
	}
}

// net/http and the retry of model calls tell failures apart by these errors.
func TestFailsAsAPlainConnDoes(t *testing.T) {
	read := func(c net.Conn) error { _, err := c.Read(make([]byte, 1)); return err }
	write := func(c net.Conn) (err error) {
		for err == nil {
			_, err = c.Write(make([]byte, 1000))
		}
		return err
	}
	for name, fail := range map[string]func(client, server net.Conn) error{
		"end":               func(c, s net.Conn) error { s.Close(); return read(c) },
		"read closed":       func(c, _ net.Conn) error { c.Close(); return read(c) },
		"write closed":      func(c, _ net.Conn) error { c.Close(); return write(c) },
		"read too late":     func(c, _ net.Conn) error { _ = c.SetDeadline(time.Now()); return read(c) },
		"nobody is reading": func(c, _ net.Conn) error { _ = c.SetDeadline(time.Now().Add(50 * time.Millisecond)); return write(c) },
		"reset": func(c, s net.Conn) error {
			_, _ = c.Write(make([]byte, 40<<10)) // unread bytes turn a close into a reset
			_ = read(s)
			s.Close()
			return read(c)
		},
	} {
		t.Run(name, func(t *testing.T) {
			describe := func(lean bool) string {
				err := fail(connect(t, lean))
				if op, ok := errors.AsType[*net.OpError](err); ok {
					return op.Op + " " + op.Net + ": " + op.Err.Error()
				}
				return err.Error()
			}
			if got, want := describe(true), describe(false); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

// fill hurries writes to a reader that takes none, until the connection is behind.
func fill(t *testing.T, conn net.Conn) (sent []byte) {
	hurrier := socket.HurrierOf(socket.ConnContext(t.Context(), conn))
	if hurrier == nil {
		t.Skip("connections are not lean here")
	}
	random := rand.NewChaCha8([32]byte{})
	for hurrier.Hurry() {
		for _, size := range []int{10, 1 << 20, 4000} {
			piece := make([]byte, size)
			_, _ = random.Read(piece)
			if n, err := conn.Write(piece); n != size || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, size, err)
			}
			sent = append(sent, piece...)
			clear(piece) // the caller's again
		}
		hurrier.Relax()
	}
	return sent
}

func TestHurriedWritesArriveOnceTheReaderCatchesUp(t *testing.T) {
	client, server := connect(t, true)
	sent := fill(t, server)
	go func() {
		_, _ = server.Write([]byte("end"))
		server.Close()
	}()
	if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, append(sent, "end"...)) {
		t.Fatalf("got %d of %d bytes, or others: %v", len(got), len(sent)+len("end"), err)
	}
}

func TestNothingFollowsHurriedBytesThatWereLost(t *testing.T) {
	_, server := connect(t, true)
	fill(t, server)
	for _, deadline := range []time.Time{time.Now(), {}} {
		_ = server.SetWriteDeadline(deadline)
		if _, err := server.Write([]byte("more")); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("the next write gave %v", err)
		}
	}
}
