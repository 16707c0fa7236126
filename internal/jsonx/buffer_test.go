package jsonx_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/freshet-run/freshet/internal/jsonx"
)

func TestBuffersKeepTheirBytesAsTheyGrow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var buffers [3]*bytes.Buffer
	var wants [3][]byte
	for step := range 200 {
		i := random.IntN(len(buffers))
		if buffers[i] == nil {
			buffers[i], wants[i] = jsonx.NewBuffer(), nil
		}
		room := random.IntN(1 << (18 + random.IntN(7)))
		jsonx.Grow(buffers[i], room)
		if buffers[i].Available() < room {
			t.Fatalf("step %d: room for %d of %d bytes", step, buffers[i].Available(), room)
		}
		buffers[i].WriteByte(byte(step))
		wants[i] = append(wants[i], byte(step))
		if !bytes.Equal(buffers[i].Bytes(), wants[i]) {
			t.Fatalf("step %d: got %v, want %v", step, buffers[i].Bytes(), wants[i])
		}
		if random.IntN(4) == 0 {
			jsonx.Recycle(buffers[i])
			buffers[i] = nil
		}
	}
}
