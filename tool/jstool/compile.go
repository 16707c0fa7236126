package jstool

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
)

// maxSourceBytes also bounds how deep the parser recurses.
const maxSourceBytes = 256 << 10

var makesCode = regexp.MustCompile(`\b(?:eval|Function|globalThis|Reflect)\b`)

// A SyntaxError reports source that does not compile.
type SyntaxError struct {
	File    string // [Options.File]
	Line    int    // counted from [Options.Line]
	Problem string
}

func (e *SyntaxError) Error() string {
	if e.File == "" {
		return fmt.Sprintf("line %d: %s", e.Line, e.Problem)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem)
}

// A function is compiled source. Calls share it, and none changes it.
type function struct {
	program             *goja.Program
	firstLine, lastLine int
	// reaches holds the globals and guarded methods that the source can get at.
	// Setting up all of them would treble the cost of a short call.
	reaches map[string]bool
}

// programName tells the function's own stack frames from those of built-ins.
const programName = "function"

func compile(source, file string, firstLine int) (*function, error) {
	f := &function{firstLine: firstLine, lastLine: firstLine + strings.Count(strings.TrimRight(source, "\r\n"), "\n")}
	fail := func(line int, problem string) (*function, error) {
		return nil, &SyntaxError{file, f.line(line), problem}
	}
	if strings.TrimSpace(source) == "" {
		return fail(0, `the function is empty; write a body such as "return args.net * 1.25"`)
	}
	if len(source) > maxSourceBytes {
		return fail(0, fmt.Sprintf("the function is larger than %d KiB", maxSourceBytes>>10))
	}
	// args, state and user are globals, so that the body may declare its own.
	head := "(function () {\n"
	if strings.Contains(source, "await") {
		head = "(async function () {\n"
	}
	tree, err := goja.Parse(programName, head+source+"\n})", parser.WithDisableSourceMaps)
	if err != nil {
		return fail(locate(err, source))
	}
	body := bodyOf(tree)
	if body == nil {
		return fail(0, `SyntaxError: a "}" closes more than the function opened`)
	}
	if onlyDefines(body) {
		return fail(0, `the source only defines a function; write just its body, or add a line such as "return main(args)"`)
	}
	if lacksReturn(body, source) {
		return fail(0, `the function computes a value and drops it; start it with "return"`)
	}
	f.reaches = reachable(source, addChecks(tree))
	f.program, err = goja.CompileAST(tree, false)
	if err != nil {
		return fail(locate(err, source))
	}
	return f, nil
}

// reachable returns the globals and guarded methods that the source may use:
// those that it names, or all of them if it can compute names as it runs.
func reachable(source string, callsByKey bool) map[string]bool {
	names := []string{"args", "user", "state", "console", "throw", "Array"}
	for _, g := range guarded {
		names = append(names, g.method)
	}
	all := callsByKey || makesCode.MatchString(source)
	reaches := map[string]bool{}
	for _, name := range names {
		reaches[name] = all || strings.Contains(source, name)
	}
	return reaches
}

func locate(err error, source string) (line int, problem string) {
	syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err)
	if !ok || syntax.File == nil {
		return 0, err.Error()
	}
	line = syntax.File.Position(syntax.Offset).Line
	if line-2 > strings.Count(source, "\n") { // in the text that closes the function
		return line, "SyntaxError: Unexpected end of the function; check its brackets"
	}
	return line, "SyntaxError: " + syntax.Message
}

// line turns a line of the compiled text into one of the user's file.
func (f *function) line(compiled int) int {
	return min(max(f.firstLine+compiled-2, f.firstLine), f.lastLine)
}

// bodyOf returns nil if the source has broken out of the function around it.
func bodyOf(tree *ast.Program) *ast.BlockStatement {
	if statement, ok := tree.Body[0].(*ast.ExpressionStatement); ok && len(tree.Body) == 1 {
		if literal, ok := statement.Expression.(*ast.FunctionLiteral); ok {
			return literal.Body
		}
	}
	return nil
}

// onlyDefines detects a whole function given in place of a body, which would
// never be called.
func onlyDefines(body *ast.BlockStatement) bool {
	for _, statement := range body.List {
		switch statement := statement.(type) {
		case *ast.FunctionDeclaration, *ast.EmptyStatement:
		case *ast.ExpressionStatement:
			if _, ok := statement.Expression.(*ast.ArrowFunctionLiteral); !ok {
				return false
			}
		default:
			return false
		}
	}
	return len(body.List) > 0
}

// lacksReturn detects an expression of the arguments given in place of a body.
func lacksReturn(body *ast.BlockStatement, source string) bool {
	if len(body.List) != 1 || !strings.Contains(source, "args") || strings.Contains(source, "state") {
		return false
	}
	_, isExpression := body.List[0].(*ast.ExpressionStatement)
	return isExpression
}
