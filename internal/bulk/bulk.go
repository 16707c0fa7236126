// Package bulk sizes buffers for attachments. A buffer that finds out their size
// by growing allocates five times as much as they take.
package bulk

import (
	"encoding/base64"

	"github.com/freshet-run/freshet/llm"
)

// Room returns how much buffer the messages' attachments need, as JSON.
func Room(messages []llm.Message) (size int) {
	for i := range messages {
		for _, part := range messages[i].Parts {
			if part.Media != nil {
				size += base64.StdEncoding.EncodedLen(len(part.Media.Data)) + len(part.Media.URL)
			}
		}
	}
	return size + size/3 // the encoder doubles a buffer that has less than a quarter to spare
}
