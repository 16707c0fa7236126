package redis

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/freshet-run/freshet/store/internal/backend"
)

// channel returns the name of the store's channel. It includes the database's
// number, because all databases of a server share their channels.
func (db *database) channel() string {
	return db.prefix + "channel:" + strconv.Itoa(db.client.Options().DB)
}

func (db *database) Send(ctx context.Context, packet []byte) error {
	return db.client.Publish(ctx, db.channel(), packet).Err()
}

func (db *database) Listen(ctx context.Context, receive func([]byte)) error {
	subscription := db.client.Subscribe(ctx, db.channel())
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { subscription.Close() })() // a read does not notice ctx
	for pinged := false; ; {
		received, err := subscription.ReceiveTimeout(ctx, backend.ListenTimeout)
		// The first timeout sends a ping. A second in a row ends the connection.
		pinged = !pinged && errors.Is(err, os.ErrDeadlineExceeded)
		if pinged {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return err
		}
		if message, ok := received.(*redis.Message); ok {
			receive([]byte(message.Payload))
		}
	}
}
