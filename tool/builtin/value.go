package builtin

import (
	"errors"
	"math"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// Counts of significant digits.
const (
	exactDigits  = 1000 // of + - * / and whole powers
	seriesDigits = 60   // of roots and logarithms, which are slower
	guardDigits  = 10   // the last digits of an inexact result, which may be rounding error
	floatDigits  = 15   // of trigonometry, which uses float64
	shownDigits  = 20   // of a result that is not exact
	allDigits    = math.MaxInt32
)

var (
	errDivisionByZero = errors.New("division by zero")
	errUndefined      = errors.New("the result is not a real number")
	errRange          = errors.New("a number is too large or too small")
)

// A value is a decimal that knows how many of its digits are right, so that
// rounding errors are never shown and never change a floor or a remainder.
type value struct {
	*apd.Decimal
	trusted int
}

func integer(n int64) value { return value{apd.New(n, 0), allDigits} }

func parseValue(text string) (value, error) {
	return compute(exactDigits, nil, func(c *apd.Context, d *apd.Decimal) (apd.Condition, error) {
		_, condition, err := c.SetString(d, strings.ReplaceAll(text, "_", ""))
		return condition, err
	})
}

// compute takes one step of arithmetic on args, to the given precision.
func compute(digits int, args []value, step func(*apd.Context, *apd.Decimal) (apd.Condition, error)) (value, error) {
	result := integer(0)
	for _, arg := range args {
		result.trusted = min(result.trusted, arg.trusted)
	}
	condition, err := step(precision(digits), result.Decimal)
	switch {
	case condition.DivisionByZero() || condition.DivisionUndefined():
		return value{}, errDivisionByZero
	case condition.InvalidOperation() || err == nil && result.Form != apd.Finite:
		return value{}, errUndefined
	case err != nil:
		return value{}, errRange
	case condition.Inexact():
		result.trusted = min(result.trusted, digits-guardDigits)
	}
	result.Reduce(result.Decimal)
	return result, nil
}

func precision(digits int) *apd.Context {
	return &apd.Context{Precision: uint32(digits), MaxExponent: 20_000, MinExponent: -20_000, Traps: apd.DefaultTraps}
}

// magnitude is the number of digits before the point: 3 for 250, -1 for 0.05.
func (v value) magnitude() int { return int(v.NumDigits()) + int(v.Exponent) }

// trustedTo returns v with that many digits to trust. With none, all of v is
// error, and it is zero.
func (v value) trustedTo(digits int) value {
	if digits <= 0 {
		return integer(0)
	}
	return value{v.Decimal, digits}
}

// settled drops the digits that cannot be trusted, so that 2.999…9 is 3.
func (v value) settled() value {
	if v.trusted == allDigits {
		return v
	}
	settled := value{new(apd.Decimal), v.trusted}
	_, _ = precision(v.trusted).Round(settled.Decimal, v.Decimal) // v is in range
	settled.Reduce(settled.Decimal)
	return settled
}

// whole returns v as an int64, if it is a whole number that fits.
func (v value) whole() (int64, bool) {
	n, err := v.settled().Int64()
	return n, err == nil
}

// String gives every digit of an exact value. It uses an exponent where plain
// digits would be mostly zeros, or zeros that stand for unknown digits.
func (v value) String() string {
	plainDigits := exactDigits
	if v.trusted < allDigits || v.Exponent < -2*shownDigits {
		v.trusted = min(v.trusted, max(shownDigits, min(v.magnitude()+4, 2*shownDigits)))
		v, plainDigits = v.settled(), v.trusted
	}
	switch {
	case v.IsZero():
		return "0"
	case v.magnitude() > plainDigits || v.magnitude() < -shownDigits || v.Exponent > 2*shownDigits && v.NumDigits() < shownDigits:
		return v.Text('e')
	}
	return v.Text('f')
}
