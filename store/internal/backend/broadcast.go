package backend

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/freshet-run/freshet/thread"
)

const (
	// maxUnsent bounds the bytes that are queued for a slow or unreachable server.
	maxUnsent   = 16 << 20
	sendTimeout = 5 * time.Second

	// ListenTimeout is how long a listener waits for a packet before it pings the
	// server, and how long it then waits for the answer.
	ListenTimeout = 10 * time.Second
)

// A Channel is a [Backend] that carries packets to all who listen on it.
type Channel interface {
	Backend
	// Send delivers a packet of any size whole, or not at all.
	Send(ctx context.Context, packet []byte) error
	// Listen passes packets to receive until its connection breaks or ctx ends.
	Listen(ctx context.Context, receive func(packet []byte)) error
}

// NewBroadcaster is [NewStore] for a store that is a [thread.Broadcaster]. All
// topics share the one channel, so that subscribing costs no round trip, and
// messages that are published together share a packet.
func NewBroadcaster(channel Channel, label Label) thread.Store {
	b := &broadcaster{Store: NewStore(channel, label), channel: channel, topics: map[string][]*func([]byte){}}
	b.open, b.stop = context.WithCancel(context.Background())
	return b
}

type broadcaster struct {
	thread.Store
	channel Channel
	open    context.Context
	stop    context.CancelFunc
	work    sync.WaitGroup

	mu                 sync.Mutex
	topics             map[string][]*func([]byte) // a list is replaced, never changed
	unsent             []byte
	sending, listening bool
}

func (b *broadcaster) Publish(topic string, message []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open.Err() != nil || len(b.unsent) > maxUnsent {
		return
	}
	b.unsent = appendField(appendField(b.unsent, []byte(topic)), message)
	if !b.sending {
		b.sending = true
		b.work.Go(b.send)
	}
}

func (b *broadcaster) send() {
	for {
		b.mu.Lock()
		packet := b.unsent
		b.unsent, b.sending = nil, packet != nil
		b.mu.Unlock()
		if packet == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
		_ = b.channel.Send(ctx, packet) // messages may be lost
		cancel()
	}
}

func (b *broadcaster) Subscribe(topic string, receive func([]byte)) (cancel func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.topics[topic] = append(slices.Clip(b.topics[topic]), &receive)
	if !b.listening && b.open.Err() == nil {
		b.listening = true
		b.work.Go(b.listen)
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.topics[topic] = slices.DeleteFunc(slices.Clone(b.topics[topic]), func(other *func([]byte)) bool { return other == &receive })
		if len(b.topics[topic]) == 0 {
			delete(b.topics, topic)
		}
	}
}

// listen keeps a connection open until the store is closed. It drops its errors,
// because the store's other calls report an unreachable server.
func (b *broadcaster) listen() {
	_, _ = backoff.Retry(b.open, func() (any, error) { return nil, b.channel.Listen(b.open, b.deliver) },
		backoff.WithMaxElapsedTime(0),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second, RandomizationFactor: 0.5}))
}

func (b *broadcaster) deliver(packet []byte) {
	for len(packet) > 0 {
		var topic, message []byte
		topic, packet = cutField(packet)
		message, packet = cutField(packet)
		b.mu.Lock()
		subscribers := b.topics[string(topic)]
		b.mu.Unlock()
		for _, receive := range subscribers {
			(*receive)(message)
		}
	}
}

func appendField(packet, field []byte) []byte {
	return append(binary.AppendUvarint(packet, uint64(len(field))), field...)
}

// cutField undoes appendField. Both results are nil if the packet is malformed.
func cutField(packet []byte) (field, rest []byte) {
	size, n := binary.Uvarint(packet)
	if n <= 0 || size > uint64(len(packet)-n) {
		return nil, nil
	}
	return packet[n:][:size], packet[n:][size:]
}

func (b *broadcaster) Close() error {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.work.Wait()
	return b.Store.Close()
}
