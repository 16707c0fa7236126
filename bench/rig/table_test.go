package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestTableComparesMedians(t *testing.T) {
	var results, table bytes.Buffer
	add := func(name, protocol string, costs ...float64) {
		for _, cost := range costs {
			metrics := map[string]float64{"cpu_us_per_token": cost, "rig_busy": 0.5}
			json.NewEncoder(&results).Encode(result{Name: name, Scenario: "flood", Protocol: protocol, Metrics: metrics})
		}
	}
	add("before", "HTTP/2.0", 7, 3, 4)
	add("after", "HTTP/1.1", 2, 2.2, 1.8)
	if err := writeTable(&table, &results, []string{"before"}); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(table.String()), " ")
	for _, want := range []string{
		"cpu_us_per_token 4 ±50% (1.00x) 2 ±10% (2.00x)",
		"rig_busy 0.5 ±0% 0.5 ±0% all",
		"model_protocol HTTP/2.0 HTTP/1.1",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, &table)
		}
	}
}
