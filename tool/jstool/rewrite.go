package jstool

import (
	"reflect"
	"regexp"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
	"github.com/dop251/goja/unistring"
)

// The globals that rewritten code calls. Each returns its argument, and no
// identifier can name or shadow one.
const (
	stringHook = "<string>"
	lengthHook = "<length>"
	throwHook  = "<throw>"
)

var arrayConstructor = regexp.MustCompile(`^(?:(?:Big)?(?:Int|Uint|Float)\d+(?:Clamped)?)?Array$|^ArrayBuffer$`)

// addChecks passes some of a program's values through the hooks. goja makes a
// sum of strings, or an array of holes, at no cost, and asks for the memory all
// at once when the value is used. Forty doublings are a terabyte, and a failed
// allocation ends a Go process.
//
// It reports whether the program has a call such as text[args.method]().
func addChecks(tree *ast.Program) (callsByKey bool) {
	seen := map[any]bool{} // a declaration is in the tree twice
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() && !seen[v.Interface()] {
				seen[v.Interface()] = true
				walk(v.Elem())
				checkOperands(v.Interface())
				if call, ok := reflect.TypeAssert[*ast.CallExpression](v); ok && !callsByKey {
					_, callsByKey = call.Callee.(*ast.BracketExpression)
				}
			}
		case reflect.Interface:
			walk(v.Elem())
			if expression, ok := reflect.TypeAssert[*ast.Expression](v.Addr()); ok && joinsStrings(*expression) {
				hook(stringHook, expression)
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					walk(value)
				}
			}
		}
	}
	walk(reflect.ValueOf(tree.Body))
	return callsByKey
}

// joinsStrings reports whether e may join strings. A sum with a number literal,
// such as i + 1, does not count, because it cannot double a string.
func joinsStrings(e ast.Expression) bool {
	switch e := e.(type) {
	case *ast.BinaryExpression:
		return e.Operator == token.PLUS && !isNumber(e.Left) && !isNumber(e.Right)
	case *ast.AssignExpression:
		return e.Operator == token.PLUS && !isNumber(e.Right)
	case *ast.TemplateLiteral:
		return e.Tag == nil
	}
	return false
}

func isNumber(e ast.Expression) bool {
	_, ok := e.(*ast.NumberLiteral)
	return ok
}

func checkOperands(node any) {
	switch node := node.(type) {
	case *ast.ThrowStatement:
		hook(throwHook, &node.Argument) // only an Error knows its own line
	case *ast.NewExpression:
		checkConstructor(node.Callee, node.ArgumentList)
	case *ast.CallExpression:
		checkConstructor(node.Callee, node.ArgumentList)
	}
}

func checkConstructor(callee ast.Expression, args []ast.Expression) {
	if name, ok := callee.(*ast.Identifier); ok && len(args) == 1 && arrayConstructor.MatchString(name.Name.String()) {
		if _, spread := args[0].(*ast.SpreadElement); !spread {
			hook(lengthHook, &args[0])
		}
	}
}

func hook(name unistring.String, expression *ast.Expression) {
	at := (*expression).Idx0()
	*expression = &ast.CallExpression{
		Callee:           &ast.Identifier{Name: name, Idx: at},
		LeftParenthesis:  at,
		ArgumentList:     []ast.Expression{*expression},
		RightParenthesis: (*expression).Idx1() - 1,
	}
}
