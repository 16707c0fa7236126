package storetest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// Broadcast checks a store that is a [thread.Broadcaster]. restart breaks every
// connection to its back end, and returns once that answers again.
func Broadcast(t *testing.T, newBackEnd func(t *testing.T) Opener, restart func()) {
	s, unrelated := &suite{T: t, opener: newBackEnd(t)}, &suite{T: t, opener: newBackEnd(t)}
	sender, receiver, outsider := s.broadcaster(), s.broadcaster(), unrelated.broadcaster()
	received, own, unrelatedReceived := collect(receiver, "a"), collect(sender, "a"), collect(outsider, "a")
	connect(sender, receiver)
	connect(sender, sender)
	connect(outsider, outsider)

	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	messages := [][]byte{{}, everyByte, everyByte, make([]byte, 1<<20)}
	for size := 5950; size < 6000; size++ {
		messages = append(messages, bytes.Repeat([]byte{byte(size)}, size))
	}
	for i := range 1000 {
		messages = append(messages, fmt.Append(nil, i))
	}
	receiver.Subscribe("a", func([]byte) { t.Error("a subscriber received a message after it had cancelled") })()
	for _, message := range messages {
		sender.Publish("ab", []byte("another topic"))
		sender.Publish("a", message)
	}
	s.wantMessages(received, messages...)
	s.wantMessages(own, messages...)
	outsider.Publish("a", []byte("the first"))
	s.wantMessages(unrelatedReceived, []byte("the first"))

	restart()
	connect(sender, receiver)
	sender.Publish("a", []byte("farewell"))
	s.must(sender.(thread.Store).Close())
	s.wantMessages(received, []byte("farewell"))
	sender.Publish("a", []byte("too late"))
	sender.Subscribe("a", func([]byte) {})()
}

func (s *suite) broadcaster() thread.Broadcaster {
	s.Helper()
	b, ok := s.open().(thread.Broadcaster)
	if !ok {
		s.Fatal("the store is no thread.Broadcaster")
	}
	return b
}

func collect(b thread.Broadcaster, topic string) <-chan []byte {
	received := make(chan []byte, 4096)
	b.Subscribe(topic, func(message []byte) { received <- message })
	return received
}

// connect returns once messages get from one store to another.
func connect(from, to thread.Broadcaster) {
	topic, received := rand.Text(), make(chan struct{}, 1)
	defer to.Subscribe(topic, func([]byte) {
		select {
		case received <- struct{}{}:
		default:
		}
	})()
	for {
		from.Publish(topic, nil)
		select {
		case <-received:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *suite) wantMessages(received <-chan []byte, want ...[]byte) {
	s.Helper()
	for i, message := range want {
		if got := <-received; !bytes.Equal(got, message) {
			s.Fatalf("message %d has %d bytes, %.40q; want %d, %.40q", i, len(got), got, len(message), message)
		}
	}
}
