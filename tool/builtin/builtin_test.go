package builtin_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/builtin"
)

var calculator = builtin.Calculator()

func use(tb testing.TB, t tool.Tool, args string) string {
	result, err := t.Run(tb.Context(), tool.Call{Arguments: []byte(args)})
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}

func calculate(tb testing.TB, expression string) string {
	return use(tb, calculator, fmt.Sprintf(`{"expression":%s}`, jsonx.AppendString(nil, expression)))
}

func TestCalculator(t *testing.T) {
	for _, c := range [][2]string{
		{"7/2", "3.5"}, {"0.1+0.2", "0.3"}, {"2+3*4", "14"}, {"10-2-3", "5"}, {"(2+3)*4 =", "20"}, {"100*10", "1000"},
		{"-2^2", "-4"}, {"2^3^2", "512"}, {"2**-2", "0.25"}, {"(-2)^3", "-8"}, {"0^0", "1"}, {"0*-1", "0"},
		{"9223372036854775807+1", "9223372036854775808"}, {"2^100", "1267650600228229401496703205376"},
		{"25!", "15511210043330985984000000"}, {"2^1000 % 7", "2"}, {"1_000 * 1.5e3", "1500000"}, {".5+5.", "5.5"},
		{"1/3", "0.33333333333333333333"}, {"1/3*3", "1"}, {"1/3*3-1", "0"}, {"10^20/3", "33333333333333333333.3333"},
		{"7%3", "1"}, {"-7 % 3", "2"}, {"7 % -3", "-2"}, {"5.5 mod 2", "1.5"}, {"7//2", "3"}, {"0.3 % 0.1", "0"}, {"-1 % 1000", "999"},
		{"sqrt(144)", "12"}, {"sqrt(2)", "1.4142135623730950488"}, {"sqrt(2)^2-2", "0"}, {"27^(1/3)", "3"}, {"cbrt(-8)", "-2"},
		{"floor(log(1000, 10))", "3"}, {"log10(1000)", "3"}, {"log2(1024)", "10"}, {"ln(e)", "1"}, {"exp(0)", "1"},
		{"round(2.675, 2)", "2.68"}, {"round(-2.5)", "-3"}, {"round(1234, -2)", "1200"}, {"round(0.004, 2)", "0"},
		{"ceil(0.001)", "1"}, {"floor(-0.001)", "-1"}, {"ceil(1/3*3)", "1"}, {"trunc(-1.9)", "-1"}, {"round(0.5)", "1"},
		{"sin(pi)", "0"}, {"cos(pi/3)", "0.5"}, {"sin(radians(30))", "0.5"}, {"tan(pi/4)", "1"}, {"degrees(asin(1))", "90"},
		{"sin(1)^2+cos(1)^2", "1"}, {"ln(sin(1)^2+cos(1)^2)", "0"}, {"max(1, 2.5, -3) + min(4, abs(-5))", "6.5"},
		{"Math.sqrt(16) × 3 ÷ 2 − 1", "5"}, {"round(π * 2², 4)", "12.5664"},
		{"round(1000*(1+0.05/365)^(365*30), 2)", "4481.23"}, {"10^100", "1e+100"}, {"1e-30/4", "2.5e-31"},
		{"2^10000", "1.995063116880758384883742162683585083823e+3010"},
	} {
		if got := calculate(t, c[0]); got != c[1] {
			t.Errorf("%s = %s, want %s", c[0], got, c[1])
		}
	}
}

func TestCalculatorRefuses(t *testing.T) {
	for _, c := range [][2]string{
		{"1/0", "division by zero"}, {"0/0", "division by zero"}, {"1 % 0", "division by zero"}, {"0^-1", "division by zero"},
		{"tan(pi/2)", "division by zero"}, {"sqrt(-1)", "not a real"}, {"ln(0)", "not a real"}, {"(-8)^0.5", "not a real"}, {"asin(2)", "not a real"},
		{"9^9^9^9", "too large"}, {"exp(1e9)", "too large"}, {"1e9999999999", "expected a number"}, {"100000!", "0 to 5000"},
		{"2^10000 % 7", "exact remainder"}, {"200 + 15%", "percentage"}, {"15% of 80", "percentage"}, {"100*15% + 3", "percentage"},
		{"", "ends where"}, {"2+", "ends where"}, {"(2", "missing"}, {"2(3)", "write *"}, {"1,000+1", "separators"}, {"$5", "expected a number"},
		{"x+1", `"x" is not`}, {"sqrt(1,2)", "2 arguments"},
		{strings.Repeat("(", 200) + "1", "nested"}, {strings.Repeat("1+", 6000), "longer"}, {strings.Repeat("2^2+", 300) + "1", "more than 200"},
	} {
		if got := calculate(t, c[0]); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c[1]) {
			t.Errorf("%.40s = %s, want an error with %q", c[0], got, c[1])
		}
	}
}

func TestCalculatorAgreesWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		expression, want := "1", big.NewRat(1, 1)
		for range 5 {
			operand := fmt.Sprintf("%d.%02d", random.IntN(2000)-1000, 1+random.IntN(99))
			x, _ := new(big.Rat).SetString(operand)
			op := random.IntN(4)
			[]func(a, b *big.Rat) *big.Rat{want.Add, want.Sub, want.Mul, want.Quo}[op](want, x)
			expression = fmt.Sprintf("(%s %c %s)", expression, "+-*/"[op], operand)
		}
		got, ok := new(big.Rat).SetString(calculate(t, "round("+expression+", 12)"))
		want.SetString(want.FloatString(12))
		if !ok || got.Cmp(want) != 0 {
			t.Fatalf("%s = %v, want %s", expression, got, want.FloatString(12))
		}
	}
}

func FuzzCalculator(f *testing.F) {
	for _, seed := range []string{"round(-2.5e3^2, 1) % 7", "log(sqrt(5!), 2) // sin(pi/3)", "cbrt(1e-9)^exp(.5)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		if got := calculate(t, expression); got == "" || len(got) > 2000 {
			t.Errorf("%q gave %d bytes", expression, len(got))
		}
	})
}

func TestCurrentDateTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for args, want := range map[string]string{
			`{}`:                "2000-01-01T00:00:00Z",
			`{"format":"date"}`: "Saturday, 1 January 2000",
			`{"format":"datetime","timeZone":"America/New_York"}`: "Friday, 31 December 1999, 19:00:00 EST",
			`{"format":"unix"}`:   `error: format must be iso, datetime or date, not "unix"`,
			`{"timeZone":"Oslo"}`: `error: timeZone must be an IANA name such as Europe/Oslo, not "Oslo"`,
		} {
			if got := use(t, builtin.CurrentDateTime(), args); got != want {
				t.Errorf("%s: got %s, want %s", args, got, want)
			}
		}
	})
}

func TestDaysBetweenDates(t *testing.T) {
	for _, c := range [][3]string{
		{"2024-02-01", "2024-03-01", "29"},
		{"2024-03-01", "2024-02-01", "-29"},
		{"1600-01-01", "2000-01-01", "146097"},
		{"2027-01-01T00:00:00.5+02:00", "2027-01-02 11:00", "2"},
		{"01/02/2027", "2027-01-01", `error: startDate: "01/02/2027" is not a date`},
		{"2027-01-01", "2027-02-30", `error: endDate: "2027-02-30" is not a date`},
	} {
		got := use(t, builtin.DaysBetweenDates(), fmt.Sprintf(`{"startDate":%q,"endDate":%q}`, c[0], c[1]))
		got, _, _ = strings.Cut(got, " in the form")
		if got != c[2] {
			t.Errorf("%s to %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
