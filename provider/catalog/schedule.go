package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// A rate is a price and the calls that it applies to. Times are in UTC.
type rate struct {
	price      llm.Price
	above      int    // the input must be longer than this, unless it is zero
	since      string // the first day, as 2027-01-01
	days       string // the days of the week, from 1 for Monday to 7
	start, end string // the time of day, as 06:00
}

func (r rate) applies(at time.Time, inputTokens int) bool {
	at = at.UTC()
	weekday, clock := strconv.Itoa(cmp.Or(int(at.Weekday()), 7)), at.Format("15:04")
	return (r.above == 0 || inputTokens > r.above) &&
		at.Format(time.DateOnly) >= r.since &&
		strings.Contains(r.days, weekday) &&
		r.start <= clock && clock < r.end
}

// A schedule is all of a model's rates. The first has no condition.
type schedule []rate

// PriceAt returns the price of the last rate that applies to a call.
func (s schedule) PriceAt(at time.Time, inputTokens int) llm.Price {
	for _, r := range slices.Backward(s[1:]) {
		if r.applies(at, inputTokens) {
			return r.price
		}
	}
	return s[0].price
}
