package signature

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
)

var (
	// Orders such as 01/02/2027 are left out: they mean different days in different places.
	dayLayouts = []string{time.DateOnly, "2006/01/02", "January 2, 2006", "Jan 2, 2006", "2 January 2006", "2 Jan 2006"}

	dayAndTime = regexp.MustCompile(`^(.+?)(?:[Tt]|,? | at )(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? ?((?i:[AP]M)\b)? ?(\S*)$`)
	utcOffset  = regexp.MustCompile(`^(?:UTC|GMT)?([+-])([01]?\d):?([0-5]\d)?$`)
	zoneName   = regexp.MustCompile(`^[A-Z][a-z]+(/[\w+-]+)+$`)
	rangeJoint = regexp.MustCompile(` (?:to|until|through|-|–|—) | ?\.\. ?`)
	interval   = regexp.MustCompile(`^(.+?) ?/ ?(\d{4}-.+)$`)

	// Abbreviations with several meanings, such as CST and IST, are left out.
	zoneHours = map[string]int{
		"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "JST": 9,
		"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	}
)

// readTime reads a day with an optional time and zone. A date is the day as it
// was written, whatever the zone.
func readTime(typ Type, text string) (time.Time, bool) {
	day, clock, layout, zone := text, "", "", time.UTC
	if m := dayAndTime.FindStringSubmatch(text); m != nil {
		day, clock, layout = m[1], " "+m[2]+cmp.Or(m[3], ":00"), " 15:04:05"
		if m[4] != "" {
			clock, layout = clock+strings.ToUpper(m[4]), " 3:04:05PM"
		}
		zone = readZone(m[5])
		if zone == nil {
			return time.Time{}, false
		}
	}
	for _, dayLayout := range dayLayouts {
		if t, err := time.ParseInLocation(dayLayout+layout, day+clock, zone); err == nil {
			if typ == Date {
				t = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
			}
			return t, t.UTC().Year() >= 0 && t.UTC().Year() <= 9999
		}
	}
	return time.Time{}, false
}

func readZone(name string) *time.Location {
	if hours, ok := zoneHours[strings.ToUpper(name)]; ok {
		return time.FixedZone("", hours*3600)
	}
	if m := utcOffset.FindStringSubmatch(name); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + cmp.Or(m[3], "0"))
		return time.FixedZone("", hours*3600+minutes*60)
	}
	if !zoneName.MatchString(name) {
		return nil
	}
	zone, _ := time.LoadLocation(name) // nil if unknown
	return zone
}

// formatTime puts outputs in UTC. An input keeps its offset, which tells the
// model what "today" means.
func (c *checker) formatTime(typ Type, t time.Time) string {
	if typ == Date {
		return t.Format(time.DateOnly)
	}
	if c.lenient {
		t = t.UTC()
	}
	return t.Format(time.RFC3339Nano)
}

func rangeFields(typ Type) []Field {
	typ = Type(strings.TrimSuffix(string(typ), "Range"))
	return []Field{{Name: "start", Type: typ}, {Name: "end", Type: typ}}
}

func (c *checker) timeRange(typ Type, text string) (jsontext.Value, bool) {
	fields, ends := rangeFields(typ), rangeEnds(text)
	if len(ends) != len(fields) {
		return nil, false
	}
	var span jsonobject.Object
	var start time.Time
	for i, f := range fields {
		t, ok := readTime(f.Type, bare(ends[i]))
		if !ok || i > 0 && t.Before(start) {
			return nil, false
		}
		start = t
		span.Add(f.Name, jsonx.AppendString(nil, c.formatTime(f.Type, t)))
	}
	return span.JSON(), true
}

func rangeEnds(text string) []string {
	if members, ok := membersOf(jsontext.Value(text)); ok {
		respell(members, rangeFields(DateRange))
		return []string{unquote(members["start"]), unquote(members["end"])}
	}
	var pair []string
	if jsonx.Unmarshal([]byte(text), &pair) == nil {
		return pair
	}
	if m := interval.FindStringSubmatch(text); m != nil {
		return m[1:]
	}
	return rangeJoint.Split(text, 3)
}
