package builtin

import (
	"errors"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

type operation func(args []value) (value, error)

var (
	add      = additive((*apd.Context).Add)
	subtract = additive((*apd.Context).Sub)
	multiply = binary(exactDigits, (*apd.Context).Mul)
	divide   = binary(exactDigits, (*apd.Context).Quo)
	ln       = logarithmic(unary((*apd.Context).Ln))
	floor    = rounding(apd.RoundFloor)
	sin      = periodic(math.Sin)
	cos      = periodic(math.Cos)
)

var operators = map[string]operation{
	"+": add, "-": subtract, "*": multiply, "/": divide, "//": floorDivide, "%": remainder, "mod": remainder,
}

var constants = map[string]string{
	"pi": "3.141592653589793238462643383279502884197169399375105820974944592",
	"e":  "2.718281828459045235360287471352662497757247093699959574966967628",
}

var functions = map[string]struct {
	minArgs, maxArgs int
	apply            operation
}{
	"abs":       {1, 1, func(x []value) (value, error) { return value{new(apd.Decimal).Abs(x[0].Decimal), x[0].trusted}, nil }},
	"sqrt":      {1, 1, unary((*apd.Context).Sqrt)},
	"cbrt":      {1, 1, unary((*apd.Context).Cbrt)},
	"exp":       {1, 1, unary((*apd.Context).Exp)},
	"pow":       {2, 2, power},
	"mod":       {2, 2, remainder},
	"factorial": {1, 1, factorial},
	"ln":        {1, 1, ln},
	"log":       {1, 2, logarithm},
	"log2":      {1, 1, func(x []value) (value, error) { return logarithm(append(x, integer(2))) }},
	"log10":     {1, 1, logarithmic(unary((*apd.Context).Log10))},
	"round":     {1, 2, rounding(apd.RoundHalfUp)},
	"trunc":     {1, 1, rounding(apd.RoundDown)},
	"floor":     {1, 1, floor},
	"ceil":      {1, 1, rounding(apd.RoundCeiling)},
	"min":       {1, math.MaxInt, func(x []value) (value, error) { return slices.MinFunc(x, compare), nil }},
	"max":       {1, math.MaxInt, func(x []value) (value, error) { return slices.MaxFunc(x, compare), nil }},
	"sin":       {1, 1, sin},
	"cos":       {1, 1, cos},
	"tan":       {1, 1, func(x []value) (value, error) { return quotient(sin, x, cos, x) }},
	"asin":      {1, 1, float(math.Asin)},
	"acos":      {1, 1, float(math.Acos)},
	"atan":      {1, 1, float(math.Atan)},
	"sinh":      {1, 1, float(math.Sinh)},
	"cosh":      {1, 1, float(math.Cosh)},
	"tanh":      {1, 1, float(math.Tanh)},
	"radians":   {1, 1, float(func(x float64) float64 { return x / 180 * math.Pi })},
	"degrees":   {1, 1, float(func(x float64) float64 { return x / math.Pi * 180 })},
}

func functionNames() string { return strings.Join(slices.Sorted(maps.Keys(functions)), ", ") }

func compare(a, b value) int { return a.Cmp(b.Decimal) }

func unary(step func(c *apd.Context, result, x *apd.Decimal) (apd.Condition, error)) operation {
	return func(x []value) (value, error) {
		return compute(seriesDigits, x, func(c *apd.Context, result *apd.Decimal) (apd.Condition, error) {
			return step(c, result, x[0].Decimal)
		})
	}
}

type binaryStep func(c *apd.Context, result, x, y *apd.Decimal) (apd.Condition, error)

func binary(digits int, step binaryStep) operation {
	return func(x []value) (value, error) {
		return compute(digits, x, func(c *apd.Context, result *apd.Decimal) (apd.Condition, error) {
			return step(c, result, x[0].Decimal, x[1].Decimal)
		})
	}
}

// additive trusts a sum only down to the last decimal place that is trusted in
// both terms. The digits below that are rounding error, so sqrt(2)^2 - 2 is 0.
func additive(step binaryStep) operation {
	return func(x []value) (value, error) {
		sum, err := binary(exactDigits, step)(x)
		if err != nil || sum.trusted == allDigits {
			return sum, err
		}
		sum.trusted = exactDigits - guardDigits
		for _, term := range x {
			if term.trusted < allDigits && !term.IsZero() {
				sum.trusted = min(sum.trusted, term.trusted+sum.magnitude()-term.magnitude())
			}
		}
		return sum.trustedTo(sum.trusted), nil
	}
}

func power(x []value) (value, error) {
	exponent, whole := x[1].whole()
	switch {
	case x[1].IsZero():
		return integer(1), nil
	case x[0].IsZero() && x[1].Negative:
		return value{}, errDivisionByZero
	case whole:
		return binary(exactDigits, (*apd.Context).Pow)([]value{x[0], integer(exponent)})
	case x[1].magnitude() > shownDigits:
		return value{}, errRange
	}
	// Pow works to as many digits as its base has, which is slow.
	base := value{x[0].Decimal, min(x[0].trusted, 2*seriesDigits)}.settled()
	return binary(seriesDigits, (*apd.Context).Pow)([]value{{base.Decimal, x[0].trusted}, x[1]})
}

func factorial(x []value) (value, error) {
	n, whole := x[0].whole()
	if !whole || n < 0 || n > 5000 {
		return value{}, errors.New("a factorial needs a whole number from 0 to 5000")
	}
	return parseValue(new(big.Int).MulRange(1, n).String())
}

// logarithmic trusts a logarithm to as many decimal places as its argument has
// trusted digits. So if the argument is 1 but for rounding error, the result is 0.
func logarithmic(op operation) operation {
	return func(x []value) (value, error) {
		result, err := op(x)
		if err != nil || x[0].trusted == allDigits {
			return result, err
		}
		return result.trustedTo(min(result.trusted, x[0].trusted+result.magnitude())), nil
	}
}

func logarithm(x []value) (value, error) {
	if len(x) == 1 {
		return ln(x)
	}
	return quotient(ln, x[:1], ln, x[1:])
}

func quotient(above operation, x []value, below operation, y []value) (value, error) {
	dividend, err := above(x)
	if err != nil {
		return value{}, err
	}
	divisor, err := below(y)
	if err != nil {
		return value{}, err
	}
	return divide([]value{dividend, divisor})
}

// rounding rounds to a whole number, or to the places in a second argument.
func rounding(mode apd.Rounder) operation {
	return func(args []value) (value, error) {
		x, places, whole := args[0].settled(), int64(0), true
		if len(args) == 2 {
			places, whole = args[1].whole()
		}
		if !whole || places < -exactDigits || places > exactDigits {
			return value{}, errors.New("round takes a whole number of decimal places")
		}
		if x.magnitude()+int(places) >= x.trusted {
			return x, nil // the place is beyond the digits that are known
		}
		if int64(x.Exponent) >= -places {
			return value{x.Decimal, allDigits}, nil
		}
		// Quantize gives zero for anything under a tenth of the unit, in any mode.
		if x.magnitude() < -int(places) {
			x.Decimal = apd.New(int64(x.Sign()), int32(-places-1))
		}
		c, result := precision(exactDigits), integer(0)
		c.Rounding = mode
		if _, err := c.Quantize(result.Decimal, x.Decimal, int32(-places)); err != nil {
			return value{}, errRange
		}
		result.Reduce(result.Decimal)
		return result, nil
	}
}

func floorDivide(x []value) (value, error) {
	q, err := divide(x)
	if err != nil {
		return value{}, err
	}
	return floor([]value{q})
}

// remainder has the sign of the divisor, as in mathematics: -7 % 3 is 2.
func remainder(x []value) (value, error) {
	q, err := floorDivide(x)
	if err != nil {
		return value{}, err
	}
	if q.trusted < allDigits {
		return value{}, errors.New("the number is too large for an exact remainder")
	}
	taken, err := multiply([]value{q, x[1]})
	if err != nil {
		return value{}, err
	}
	return subtract([]value{x[0], taken})
}

func float(fn func(float64) float64) operation {
	return func(args []value) (value, error) {
		x, err := args[0].Float64()
		if err != nil {
			return value{}, errRange
		}
		return fromFloat(fn(x), args[0].trusted)
	}
}

// periodic trusts a sine or cosine to as many places as a float64 has left for
// the fraction of the angle, so that sin(pi) is 0.
func periodic(fn func(float64) float64) operation {
	return func(args []value) (value, error) {
		angle := args[0]
		x, err := angle.Float64()
		if err != nil || angle.magnitude() > floatDigits-5 {
			return value{}, errRange
		}
		result, err := fromFloat(fn(x), angle.trusted)
		if err != nil || angle.magnitude() <= 0 {
			return result, err
		}
		return result.trustedTo(result.trusted + min(0, 1+result.magnitude()-angle.magnitude())), nil
	}
}

func fromFloat(f float64, trusted int) (value, error) {
	switch {
	case math.IsNaN(f):
		return value{}, errUndefined
	case math.IsInf(f, 0):
		return value{}, errRange
	}
	d, err := new(apd.Decimal).SetFloat64(f)
	return value{d, min(trusted, floatDigits)}, err
}
