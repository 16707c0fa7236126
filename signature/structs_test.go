package signature_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/signature"
)

type ask struct {
	Question string           `json:"question" jsonschema:"What to find"`
	Photo    *signature.Media `json:"photo" type:"image"`
}

type Rating struct {
	Stars uint8 `json:"stars" type:"number(min 1, max 5)"`
}

type verdict struct {
	Plan string `json:"plan" internal:"true"`
	Rating
	Kinds   []string       `json:"kinds" class:"bug, idea"`
	Due     time.Time      `json:"due,omitzero"`
	Others  []Rating       `json:"others,omitempty"`
	Extra   map[string]any `json:"extra,omitempty"`
	Skipped chan int       `json:"-"`
}

func TestFor(t *testing.T) {
	s, err := signature.For[ask, verdict]()
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, `question "What to find", photo?:image -> plan!, stars:number(integer, min 1, max 5), kinds:class[] "bug, idea",
		due?:datetime, others?:object{ stars:number(integer, min 1, max 5) }[], extra?:object`)
	if !reflect.DeepEqual(s, want) {
		t.Errorf("got  %s\nwant %s", s, want)
	}

	in, _ := jsonx.Marshal(ask{Question: "Why?", Photo: &signature.Media{MIMEType: "image/png", Data: []byte{1}}})
	if m, err := s.RenderInput(in); err != nil || len(m.Media) != 1 {
		t.Errorf("got %q, %v", m, err)
	}

	var got verdict
	err = jsonx.Unmarshal([]byte(read(t, s, "Plan: a\nStars: 4.0\nKinds: Bug\nDue: 2027-01-02\nOthers: [{\"stars\": 1}]")), &got)
	if err != nil || !reflect.DeepEqual(got, verdict{
		Rating: Rating{4}, Kinds: []string{"bug"}, Due: time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC), Others: []Rating{{1}},
	}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestForWithoutTags(t *testing.T) {
	s, err := signature.For[struct{ City string }, struct{ HighTemp float64 }]()
	if err != nil {
		t.Fatal(err)
	}
	if got := read(t, s, "High Temp: 3.5"); got != `{"HighTemp":3.5}` {
		t.Errorf("got %s", got)
	}
}

func refuses[Out any](t *testing.T, want string) {
	t.Helper()
	_, err := signature.For[ask, Out]()
	wantError(t, err, want)
}

func TestForRefuses(t *testing.T) {
	type tree struct{ Children []tree }
	type Loop struct {
		*Loop
	}
	refuses[string](t, "must be a struct")
	refuses[Loop](t, "no exported fields")
	refuses[tree](t, "cannot contain themselves")
	refuses[ask](t, "Question: the name is used twice")
	refuses[struct{ Counts map[string]int }](t, "Counts: map[string]int has no signature type")
	refuses[struct {
		N int `class:"a, b"`
	}](t, "cannot hold")
	refuses[struct {
		N int8 `type:"number(max 500)"`
	}](t, "too small")
	refuses[struct {
		N string `internal:"yes"`
	}](t, "internal tag")
}
