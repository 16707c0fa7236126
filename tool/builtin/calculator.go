package builtin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/tool"
)

const (
	maxExpressionBytes = 10_000
	maxNesting         = 100
	// maxCostly bounds the powers and functions of an expression, which take
	// up to milliseconds each.
	maxCostly = 200
)

// Calculator returns the tool "calculator", which evaluates an arithmetic
// expression in decimal: 0.1+0.2 is 0.3, and integers are exact up to 1,000
// digits.
func Calculator() tool.Tool {
	type input struct {
		Expression string `json:"expression" jsonschema:"Such as (2 + 3) * sqrt(16) / 7"`
	}
	description := "Evaluate an arithmetic expression. Operators: + - * / % (remainder) ^ !. Constants: pi, e. " +
		"Functions: " + functionNames() + ". log is natural, and angles are in radians."
	return idempotent("calculator", description, func(ctx context.Context, in input) (string, error) {
		return calculate(ctx, in.Expression)
	})
}

var (
	spellings = strings.NewReplacer("**", "^", "×", "*", "·", "*", "÷", "/", "−", "-", "π", "pi", "²", "^2", "³", "^3", "math.", "")
	token     = regexp.MustCompile(`(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?|[a-z]\w*|//|\S`)
	// "200 + 15%" is 230 to some and 200.15 to others, and "15% + 3" would
	// otherwise be read as a remainder.
	percent = regexp.MustCompile(`\S%\s*[-+]|%\s*(?:[*/),]|of\b|$)`)
)

func calculate(ctx context.Context, expression string) (string, error) {
	if len(expression) > maxExpressionBytes {
		return "", fmt.Errorf("the expression is longer than %d bytes", maxExpressionBytes)
	}
	expression = spellings.Replace(strings.ToLower(strings.TrimRight(expression, "= \r\n")))
	if percent.MatchString(expression) {
		return "", errors.New("% is the remainder; write a percentage as a fraction, such as 200 * 15/100")
	}
	p := parser{ctx: ctx, tokens: token.FindAllString(expression, -1)}
	result := p.sum()
	if len(p.tokens) > 0 {
		p.fail(fmt.Errorf("unexpected %.20q; write * to multiply, and numbers without units or separators", p.tokens[0]))
	}
	if p.err != nil {
		return "", p.err
	}
	return result.String(), nil
}

// A parser evaluates as it reads. It keeps its first error, which ends the reading.
type parser struct {
	ctx           context.Context
	tokens        []string
	depth, costly int
	err           error
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, nil
	}
}

// take consumes and returns the next token if it is one of those wanted.
func (p *parser) take(wanted ...string) string {
	if len(p.tokens) == 0 || !slices.Contains(wanted, p.tokens[0]) {
		return ""
	}
	next := p.tokens[0]
	p.tokens = p.tokens[1:]
	return next
}

func (p *parser) apply(op operation, args ...value) value {
	if err := p.ctx.Err(); err != nil {
		p.fail(err)
	}
	if p.err != nil {
		return value{}
	}
	result, err := op(args)
	if err != nil {
		p.fail(err)
	}
	return result
}

func (p *parser) applyCostly(op operation, args ...value) value {
	p.costly++
	if p.costly > maxCostly {
		p.fail(fmt.Errorf("the expression has more than %d powers and functions", maxCostly))
	}
	return p.apply(op, args...)
}

func (p *parser) sum() value     { return p.chain(p.product, "+", "-") }
func (p *parser) product() value { return p.chain(p.signed, "*", "/", "//", "%", "mod") }

func (p *parser) chain(operand func() value, symbols ...string) value {
	left := operand()
	for symbol := p.take(symbols...); symbol != ""; symbol = p.take(symbols...) {
		left = p.apply(operators[symbol], left, operand())
	}
	return left
}

// signed binds a power tighter than a sign, and to the right: -2^2 is -4, and
// 2^3^2 is 512.
func (p *parser) signed() value {
	p.depth++
	if p.depth > maxNesting {
		p.fail(fmt.Errorf("the expression is nested more than %d deep", maxNesting))
	}
	defer func() { p.depth-- }()
	if sign := p.take("+", "-"); sign != "" {
		return p.apply(operators[sign], integer(0), p.signed())
	}
	base := p.operand()
	if p.take("!") != "" {
		base = p.applyCostly(factorial, base)
	}
	if p.take("^") != "" {
		return p.applyCostly(power, base, p.signed())
	}
	return base
}

func (p *parser) operand() value {
	if len(p.tokens) == 0 {
		p.fail(errors.New("the expression ends where a number should be"))
		return value{}
	}
	next := p.take(p.tokens[0])
	if next == "(" {
		defer p.closeParenthesis()
		return p.sum()
	}
	if next[0] >= 'a' && next[0] <= 'z' {
		return p.name(next)
	}
	number, err := parseValue(next)
	if err != nil {
		p.fail(fmt.Errorf("expected a number, not %.20q", next))
	}
	return number
}

func (p *parser) name(name string) value {
	if digits, ok := constants[name]; ok {
		constant, _ := parseValue(digits)
		constant.trusted = seriesDigits - guardDigits
		return constant
	}
	fn, ok := functions[name]
	if !ok || p.take("(") == "" {
		p.fail(fmt.Errorf("%.20q is not pi, e or a call of one of: %s", name, functionNames()))
		return value{}
	}
	args := []value{p.sum()}
	for p.take(",") != "" {
		args = append(args, p.sum())
	}
	p.closeParenthesis()
	if len(args) < fn.minArgs || len(args) > fn.maxArgs {
		p.fail(fmt.Errorf("%s cannot take %d arguments", name, len(args)))
	}
	return p.applyCostly(fn.apply, args...)
}

func (p *parser) closeParenthesis() {
	switch {
	case len(p.tokens) == 0:
		p.fail(errors.New(`a ")" is missing`))
	case p.take(")") == "":
		p.fail(fmt.Errorf(`expected an operator or ")", not %.20q`, p.tokens[0]))
	}
}
