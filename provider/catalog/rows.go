package catalog

import (
	"cmp"
	_ "embed" // for the data files
	"iter"
	"strconv"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

// The tables have one row for each price of a model. No field is quoted.
var (
	//go:embed supplement.csv
	supplementData string
	//go:embed models.csv
	modelData string
)

const (
	nameColumn = iota + 1
	windowColumn
	textOnlyColumn
	withdrawnColumn
	inputColumn
	outputColumn
	cacheReadColumn
	cacheWriteColumn
	aboveColumn
	sinceColumn
	daysColumn
	hoursColumn
)

// rowsWithPrefix yields the rows that start with prefix, the supplement's
// first. It splits no others, which keeps start-up quick.
func rowsWithPrefix(prefix string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, data := range []string{supplementData, modelData} {
			for line := range strings.Lines(data) {
				if strings.HasPrefix(line, prefix) && !yield(strings.Split(strings.TrimSpace(line), ",")) {
					return
				}
			}
		}
	}
}

// readModel returns what the tables say of a model. Later rows override earlier ones.
func readModel(vendor, name string) (model Model, found bool) {
	var prices schedule
	for row := range rowsWithPrefix(vendor + "," + name + ",") {
		found = true
		model.ContextWindow = cmp.Or(int(number(row[windowColumn])), model.ContextWindow)
		model.TextOnly = model.TextOnly || row[textOnlyColumn] != ""
		model.Withdrawn = row[withdrawnColumn] != ""
		if row[inputColumn] != "" {
			prices = append(prices, readRate(row))
		}
	}
	if len(prices) > 0 {
		model.Price = new(prices[0].price)
	}
	if len(prices) > 1 {
		model.Price.Schedule = &prices // a pointer keeps the price comparable
	}
	return model, found
}

func readRate(row []string) rate {
	start, end, _ := strings.Cut(cmp.Or(row[hoursColumn], "00:00-24:00"), "-")
	return rate{
		price: llm.Price{
			Input: number(row[inputColumn]), Output: number(row[outputColumn]),
			CacheRead: number(row[cacheReadColumn]), CacheWrite: number(row[cacheWriteColumn]),
		},
		above: int(number(row[aboveColumn])),
		since: row[sinceColumn],
		days:  cmp.Or(row[daysColumn], "1234567"),
		start: start,
		end:   end,
	}
}

func number(field string) float64 {
	n, _ := strconv.ParseFloat(field, 64) // an empty field is zero
	return n
}
