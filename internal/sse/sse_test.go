package sse_test

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/freshet-run/freshet/internal/sse"
)

// readAll returns each event as "name|data".
func readAll(source io.Reader, limit int) (events []string, stray string, err error) {
	reader := sse.NewReader(source, limit)
	defer reader.Release()
	for {
		event, err := reader.Next()
		if err != nil {
			return events, string(reader.Stray()), err
		}
		events = append(events, string(event.Name)+"|"+string(event.Data))
	}
}

func TestEvents(t *testing.T) {
	text := "\uFEFFevent: a\r\ndata: 1\r\ndata:2\r\n\r\n: comment\nid: 7\nevent: lost\n\ndata:  3\r\r{\"error\": 1}\ndata: 4"
	events, stray, err := readAll(iotest.OneByteReader(strings.NewReader(text)), 100)
	if want := []string{"a|1\n2", "| 3", "|4"}; !slices.Equal(events, want) || stray != "{\"error\": 1}\n" || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, stray %q, %v", events, stray, err)
	}
}

func TestABrokenStreamGivesNoPartialEvent(t *testing.T) {
	events, _, err := readAll(io.MultiReader(strings.NewReader("data: 1\n\ndata: 2\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), 100)
	if len(events) != 1 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", events, err)
	}
}

func TestLimit(t *testing.T) {
	for _, piece := range []string{"x", "data: x\n", "stray\n"} {
		if _, _, err := readAll(strings.NewReader(strings.Repeat(piece, 200)), 100); !errors.Is(err, sse.ErrTooLong) {
			t.Errorf("repeating %q: got %v", piece, err)
		}
	}
}

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// plainly reads a whole stream in the most obvious way.
func plainly(text string) (events []string) {
	var name, data string
	for _, line := range append(lineEnd.Split(strings.TrimPrefix(text, "\uFEFF"), -1), "") {
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			if data != "" {
				events = append(events, name+"|"+data)
			}
			name, data = "", ""
		case field == "event":
			name = value
		case field == "data" && data != "":
			data += "\n" + value
		case field == "data":
			data = value
		}
	}
	return events
}

type pacedReader struct {
	io.Reader
	size int
}

func (r *pacedReader) Read(p []byte) (int, error) {
	r.size = r.size*31%65521 + 1
	return r.Reader.Read(p[:min(len(p), 1+r.size>>(r.size%16))])
}

// FuzzReader stretches each "~" so that short inputs cross every buffer size.
func FuzzReader(f *testing.F) {
	f.Add("data: a\n\n", uint16(0), uint16(1))
	f.Add("event: e\r\ndata: ~\r\ndata\r\n\r\n:~\rdata:~~~\r\rdata: z", uint16(50_000), uint16(7))
	f.Add(strings.Repeat("data: ~\r\n\r\n", 90), uint16(1015), uint16(3))
	f.Fuzz(func(t *testing.T, text string, stretch, pace uint16) {
		text = strings.Replace(text, "~", strings.Repeat("x", int(stretch)), 1+200_000/(1+int(stretch)))
		got, _, err := readAll(&pacedReader{strings.NewReader(text), int(pace)}, len(text)+1)
		if want := plainly(text); !slices.Equal(got, want) || !errors.Is(err, io.EOF) {
			t.Errorf("got %.50q, %v; want %.50q", got, err, want)
		}
	})
}
