package freshet

import "sync/atomic"

// room bounds the runs that go on in one runtime.
type room struct {
	size  int64 // or 0 for no bound
	taken atomic.Int64

	behind atomic.Bool   // the last sweep left runs waiting, for lack of room
	wanted chan struct{} // asks for a sweep ahead of its time
}

// free returns how many more runs there is room for, up to limit.
func (r *room) free(limit int) int {
	if r.size == 0 {
		return limit
	}
	return min(limit, int(r.size-r.taken.Load()))
}

func (r *room) isFull() bool { return r.free(1) == 0 }

// take makes room for a runner that is about to be launched, and will leave.
func (r *room) take() error {
	for {
		taken := r.taken.Load()
		if r.size > 0 && taken >= r.size {
			return ErrFull
		}
		if r.taken.CompareAndSwap(taken, taken+1) {
			return nil
		}
	}
}

func (r *room) leave() {
	if r.taken.Add(-1); r.behind.Load() {
		r.wantSweep()
	}
}

func (r *room) wantSweep() {
	select {
	case r.wanted <- struct{}{}:
	default:
	}
}
