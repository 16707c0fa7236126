package postgres

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-run/freshet/store/internal/backend"
)

// pieceBytes is the size of the pieces of a packet. In base64 and with its number,
// a piece stays below PostgreSQL's limit of 8,000 bytes for a notification.
const pieceBytes = 5970

// Send cuts a packet into pieces, and sends each with the number of pieces left.
// PostgreSQL delivers the notifications of one transaction together and in order.
// It drops those that repeat an earlier one, which the numbers prevent.
func (db *database) Send(ctx context.Context, packet []byte) error {
	var payloads []string
	left := (len(packet) - 1) / pieceBytes
	for piece := range slices.Chunk(packet, pieceBytes) {
		payloads = append(payloads, strconv.Itoa(left)+" "+base64.StdEncoding.EncodeToString(piece))
		left--
	}
	_, err := db.readers.ExecContext(ctx, "SELECT pg_notify(name, unnest($1::text[])) FROM freshet_channel", payloads)
	return err
}

func (db *database) Listen(ctx context.Context, receive func([]byte)) error {
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	err = withTimeout(ctx, func(ctx context.Context) error {
		var channel string
		if err := conn.QueryRow(ctx, "SELECT name FROM freshet_channel").Scan(&channel); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{channel}.Sanitize())
		return err
	})

	var packet []byte
	for err == nil {
		err = withTimeout(ctx, func(ctx context.Context) error {
			notification, err := conn.WaitForNotification(ctx)
			if err != nil {
				return err
			}
			left, piece, _ := strings.Cut(notification.Payload, " ")
			packet, err = base64.StdEncoding.AppendDecode(packet, []byte(piece))
			if err == nil && left == "0" {
				receive(packet)
				packet = nil
			}
			return err
		})
		if pgconn.Timeout(err) {
			err = withTimeout(ctx, conn.Ping)
		}
	}
	return err
}

func withTimeout(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, backend.ListenTimeout)
	defer cancel()
	return do(ctx)
}
