package webhook

import "slices"

// A postResult is the result of posting some batches in order, up to the first failure.
type postResult struct {
	last  answer
	began int // how many events had been delivered before
	err   error
}

// startPosting posts the oldest page, or else the stored batches of the tail, on another
// goroutine. The result comes on s.posted.
func (s *sender) startPosting() {
	o := &s.outbox
	o.prune()
	o.Parked = false
	pages := slices.Clone(o.Pages[:min(1, len(o.Pages))])
	tail := slices.DeleteFunc(slices.Clone(o.Tail), func(b batch) bool { return b.end() > s.stored })
	posted := make(chan postResult, 1)
	s.posted = posted
	go func() { posted <- s.post(pages, tail) }()
}

func (s *sender) post(pages []page, batches []batch) postResult {
	ctx, throttle := s.posting, &s.hook.throttle
	result := postResult{began: int(s.delivered.Load()), err: throttle.requests.Acquire(ctx, 1)}
	if result.err != nil {
		return result
	}
	defer throttle.requests.Release(1)
	if len(pages) > 0 {
		batches, result.err = s.outbox.readPage(ctx, pages[0])
	}
	for _, b := range batches {
		if b.end() <= result.began {
			continue
		}
		result.last, result.err = throttle.do(ctx, func() answer { return s.hook.receiver.post(ctx, s.marker.origin, b) })
		if !result.last.ok() {
			break
		}
		s.delivered.Store(int64(b.end()))
	}
	return result
}

// recordResult counts what was delivered, and schedules the next attempt after a failure.
func (s *sender) recordResult(result postResult) {
	o := &s.outbox
	o.Delivered = int(s.delivered.Load())
	if o.Delivered > result.began {
		s.schedule, o.Failure = schedule{}, ""
	}
	s.saveSoon()
	if result.err != nil || result.last.ok() {
		return
	}
	wasParked := !s.schedule.parkedSince.IsZero()
	o.Failure, o.Parked = result.last.reason(), s.schedule.failed(result.last, &s.hook.opts)
	if o.Parked && !wasParked {
		s.warn("a webhook could not be delivered, and is parked", "error", result.last.detail)
	}
}
