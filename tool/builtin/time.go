package builtin

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no time zones of their own

	"github.com/freshet-run/freshet/tool"
)

// CurrentDateTime returns the tool "currentDateTime".
func CurrentDateTime() tool.Tool {
	type input struct {
		Format   string `json:"format,omitzero" jsonschema:"iso (the default), datetime or date"`
		TimeZone string `json:"timeZone,omitzero" jsonschema:"An IANA name such as Europe/Oslo. The default is UTC."`
	}
	layouts := map[string]string{
		"":         time.RFC3339,
		"iso":      time.RFC3339,
		"datetime": "Monday, 2 January 2006, 15:04:05 MST",
		"date":     "Monday, 2 January 2006",
	}
	return idempotent("currentDateTime", "Get the current date and time.", func(_ context.Context, in input) (string, error) {
		layout, ok := layouts[strings.ToLower(in.Format)]
		if !ok {
			return "", fmt.Errorf("format must be iso, datetime or date, not %.40q", in.Format)
		}
		zone, err := time.LoadLocation(in.TimeZone)
		if err != nil {
			return "", fmt.Errorf("timeZone must be an IANA name such as Europe/Oslo, not %.40q", in.TimeZone)
		}
		return time.Now().In(zone).Format(layout), nil
	})
}

// DaysBetweenDates returns the tool "daysBetweenDates".
func DaysBetweenDates() tool.Tool {
	type input struct {
		Start string `json:"startDate" jsonschema:"An ISO date such as 2027-01-31, with or without a time"`
		End   string `json:"endDate" jsonschema:"An ISO date, with or without a time"`
	}
	const description = "Count the days from startDate to endDate. The count is negative if endDate comes first."
	return idempotent("daysBetweenDates", description, func(_ context.Context, in input) (int, error) {
		start, err := parseDate(in.Start)
		if err != nil {
			return 0, fmt.Errorf("startDate: %w", err)
		}
		end, err := parseDate(in.End)
		if err != nil {
			return 0, fmt.Errorf("endDate: %w", err)
		}
		// A time.Duration would overflow at 292 years.
		return int(math.Round(float64(end.Unix()-start.Unix()) / (24 * 60 * 60))), nil
	})
}

func parseDate(text string) (time.Time, error) {
	iso := strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	for _, clock := range []string{"", "T15:04:05", "T15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700"} {
			if date, err := time.Parse(time.DateOnly+clock+zone, iso); err == nil {
				return date, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date in the form 2027-01-31 or 2027-01-31T10:00:00Z", text)
}

// idempotent makes a tool that may be run again after a crash.
func idempotent[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) tool.Tool {
	t := tool.Func(name, description, fn)
	t.Idempotent = true
	return t
}
