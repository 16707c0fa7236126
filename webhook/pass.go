package webhook

import "slices"

// A pass is what came of posting some batches.
type pass struct {
	last   answer
	paused bool
	began  int // how many events had been delivered before it
	err    error
}

// startPass posts the oldest page, or else what is stored of the tail.
func (s *sender) startPass() {
	o := &s.outbox
	o.prune()
	o.Parked = false
	pages := slices.Clone(o.Pages[:min(1, len(o.Pages))])
	tail := slices.DeleteFunc(slices.Clone(o.Tail), func(b batch) bool { return b.end() > s.stored })
	passes := make(chan pass, 1)
	s.passes = passes
	go func() { passes <- s.post(pages, tail) }()
}

func (s *sender) post(pages []page, batches []batch) (p pass) {
	ctx, gate := s.posting, &s.hook.gate
	p.began = int(s.delivered.Load())
	select {
	case gate.slots <- struct{}{}:
		defer func() { <-gate.slots }()
	case <-ctx.Done():
		p.err = ctx.Err()
		return p
	}
	if len(pages) > 0 {
		batches, p.err = s.outbox.readPage(ctx, pages[0])
	}
	for _, b := range batches {
		if b.end() <= p.began {
			continue
		}
		p.last, p.paused, p.err = gate.pass(func() (answer, error) {
			return s.hook.receiver.post(ctx, s.marker.origin, b), ctx.Err()
		})
		if !p.last.ok() {
			break
		}
		s.delivered.Store(int64(b.end()))
	}
	return p
}

// conclude plans what follows a pass.
func (s *sender) conclude(p pass) {
	o := &s.outbox
	if o.Delivered = int(s.delivered.Load()); o.Delivered > p.began {
		s.schedule, o.Failure = schedule{}, ""
	}
	s.saveSoon()
	if p.err != nil || p.last.ok() {
		return
	}
	wasParked := !s.schedule.parkedSince.IsZero()
	o.Failure, o.Parked = p.last.reason(), s.schedule.failed(p.last, p.paused, &s.hook.opts)
	if o.Parked && !wasParked {
		s.warn("a webhook could not be delivered, and is parked", "error", p.last.detail)
	}
}
