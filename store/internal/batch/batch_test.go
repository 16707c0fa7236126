package batch_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/store/internal/batch"
	"github.com/freshet-run/freshet/thread"
)

func TestWritesThatWaitShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const first, plain, taken, abandoned, huge = 0, 1, 2, 3, 4
		errFull, release := errors.New("full"), make(chan struct{})
		var batches [][]int64
		committer := batch.Start(func(writes []*batch.Write) error {
			<-release
			var seqs []int64
			for _, write := range writes {
				seqs, write.Conflict = append(seqs, write.Seq), write.Seq == taken
			}
			batches = append(batches, seqs)
			if slices.Contains(seqs, huge) {
				return errFull
			}
			return nil
		})
		for seq, want := range []error{first: nil, plain: nil, taken: thread.ErrConflict, abandoned: context.Canceled, huge: errFull} {
			ctx, cancel := context.WithCancel(t.Context())
			change := backend.Change{Seq: int64(seq)}
			if seq == huge {
				change.Data = make([]byte, 9<<20)
			}
			go func() {
				defer cancel()
				if err := committer.Write(ctx, change); !errors.Is(err, want) {
					t.Errorf("write %d got %v, want %v", seq, err, want)
				}
			}()
			synctest.Wait()
			if seq == abandoned {
				cancel()
			}
		}
		close(release)
		committer.Stop()
		if want := [][]int64{{first}, {plain, taken}, {huge}}; !slices.EqualFunc(batches, want, slices.Equal) {
			t.Errorf("committed %v, want %v", batches, want)
		}
	})
}
