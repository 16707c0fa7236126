package thread

// A Broadcaster is a [Store] that also passes messages between the processes
// that share it. It only makes things quicker, so nothing may rely on it: any
// message can be lost, above all while a connection is being made. Those that
// arrive do so whole, once, and in the order in which a store published them.
type Broadcaster interface {
	// Publish sends a message, which the caller does not change afterwards, to
	// a topic's subscribers in all processes. It does not wait. Close still
	// sends what was published before it.
	Publish(topic string, message []byte)

	// Subscribe calls hear with a topic's messages, one at a time, until cancel
	// is called. Neither waits for the network, and hear must not wait at all
	// nor change a message.
	Subscribe(topic string, hear func(message []byte)) (cancel func())
}
