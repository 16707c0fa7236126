package thread

// A Broadcaster is a [Store] that also passes messages between the processes
// that share it. Messages only save those processes from waiting for their next
// poll. Any message can be lost, especially while a connection is being made.
// Those that arrive do so whole, once, and in the order in which they were published.
type Broadcaster interface {
	// Publish sends a message, which the caller does not change afterwards, to
	// a topic's subscribers in all processes. It does not wait. Close still
	// sends what was published before it.
	Publish(topic string, message []byte)

	// Subscribe calls receive with a topic's messages, one at a time, until cancel
	// is called. Subscribe and cancel do not wait for the network. receive must
	// not block, and must not change a message.
	Subscribe(topic string, receive func(message []byte)) (cancel func())
}
