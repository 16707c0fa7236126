// Package number reads JSON numbers without rounding them through a float.
package number

import (
	"math/big"
	"strconv"
	"strings"
)

// maxLength keeps the arithmetic on a number's digits quick.
const maxLength = 400

// Whole returns a JSON number as plain digits, if it has no fraction. JSON
// Schema counts 7.0 and 1e3 as integers, but most readers of integers do not.
func Whole(number string) (digits string, ok bool) {
	if !strings.ContainsAny(number, ".eE") {
		return number, true
	}
	if _, err := strconv.ParseFloat(number, 64); err != nil || len(number) > maxLength || tiny(number) {
		return "", false
	}
	exact, ok := new(big.Rat).SetString(number)
	if !ok || !exact.IsInt() {
		return "", false
	}
	return exact.Num().String(), true
}

// tiny reports whether the exponent of number is too far below zero for the
// digits to make up for it.
func tiny(number string) bool {
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	n, _ := strconv.Atoi(exponent)
	return n < -maxLength
}
