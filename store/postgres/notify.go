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

// pieceBytes, as base64 and with a number in front, stays below the 8,000 bytes
// that a notification holds.
const pieceBytes = 5970

// Send cuts a packet into notifications, which count down to 0. Those of one
// transaction arrive together and in order, unless two are the same.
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

func (db *database) Listen(ctx context.Context, hear func([]byte)) error {
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	err = patiently(ctx, func(ctx context.Context) error {
		var channel string
		if err := conn.QueryRow(ctx, "SELECT name FROM freshet_channel").Scan(&channel); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{channel}.Sanitize())
		return err
	})

	var packet []byte
	for err == nil {
		err = patiently(ctx, func(ctx context.Context) error {
			notification, err := conn.WaitForNotification(ctx)
			if err != nil {
				return err
			}
			left, piece, _ := strings.Cut(notification.Payload, " ")
			if packet, err = base64.StdEncoding.AppendDecode(packet, []byte(piece)); err == nil && left == "0" {
				hear(packet)
				packet = nil
			}
			return err
		})
		if pgconn.Timeout(err) {
			err = patiently(ctx, conn.Ping)
		}
	}
	return err
}

func patiently(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, backend.ListenPatience)
	defer cancel()
	return do(ctx)
}
