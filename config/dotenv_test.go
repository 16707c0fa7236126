package config_test

import (
	"os"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/config"
)

// loadEnv loads text into an environment that holds only REAL, until the test ends.
func loadEnv(t *testing.T, text string) error {
	path, before := write(t, ".env", text), os.Environ()
	t.Cleanup(func() {
		os.Clearenv()
		for _, pair := range before {
			name, value, _ := strings.Cut(pair, "=")
			os.Setenv(name, value)
		}
	})
	os.Clearenv()
	t.Setenv("REAL", "real")
	return config.LoadEnv(path)
}

func TestEnvValues(t *testing.T) {
	for text, want := range map[string]string{
		"openai_key=abc\nK=${openai_key}":           "abc",
		"CLÉ=é\nK=${CLÉ}":                           "é",
		"REAL=file\nK=${REAL}":                      "real",
		"K=a\nK=${K}b":                              "ab",
		"A='${REAL}'\nK=${A}":                       "${REAL}",
		`K=a${NOPE}`:                                "a",
		`K=${NOPE:-abc}`:                            "abc",
		`K=${REAL:-abc}`:                            "real",
		`K=${NOPE:-${REAL}}/x`:                      "real/x",
		`K=\${REAL} $${REAL} pa${ss ${A-b} ${A:?b}`: "${REAL} ${REAL} pa${ss ${A-b} ${A:?b}",
		`K=abc # prod key # rotate`:                 "abc",
		"K=abc\t# it's \"x\"":                       "abc",
		`K=#fff`:                                    "#fff",
		`K=it's a=b: c`:                             "it's a=b: c",
		`K="a # b" # "c"`:                           "a # b",
		`K="a"# b`:                                  "a",
		`K="ab\""`:                                  `ab"`,
		`K="'a'"`:                                   `'a'`,
		`K="a\n\t\d\\n\\${REAL}"`:                   "a\n\t" + `\d\n\real`,
		"K=\"a\r\nB=c\r\n\" # note":                 "a\nB=c\n",
		"K: a=b":                                    "a=b",
		"\texport\tK = v ":                          "v",
		"A=1\rK=v\r":                                "v",
		"A=1\n\ufeffK=v":                            "v",
		"A=1\ufeffK=v":                              "v",
		"K='v'\ufeff# note":                         "v",
		`K=C:\Users\new\tmp`:                        `C:\Users\new\tmp`,
		`K=C:\$Recycle.Bin\${REAL}`:                 `C:\$Recycle.Bin\real`,
		`K="C:\Users\new"`:                          `C:\Users\new`,
		`K="C:\Users\me\"` + "\nA=\"b\"":            `C:\Users\me\`,
		`K="C:\\Users\\new\\"`:                      `C:\Users\new\`,
		`K="\\nas\temp"`:                            `\\nas\temp`,
		`K=".\new"`:                                 `.\new`,
		`K='data\new\'`:                             `data\new\`,
	} {
		t.Run(text, func(t *testing.T) {
			if err := loadEnv(t, text); err != nil || os.Getenv("K") != want {
				t.Errorf("got %q, %v; want %q", os.Getenv("K"), err, want)
			}
		})
	}
}

func TestEnvLinesForOtherPrograms(t *testing.T) {
	for _, line := range []string{
		"MY-VAR=1", "CLÉ=é", "a.b[0]=1", "Logging:Level=x", "1A=", "export=1", `A=""`,
		"FOO", "S3_KEY # from the shell", "http_proxy", "export K", "export k2 K", "  # A='",
	} {
		t.Run(line, func(t *testing.T) {
			if err := loadEnv(t, line+"\nK=v"); err != nil || os.Getenv("K") != "v" {
				t.Errorf("got %q, %v", os.Getenv("K"), err)
			}
		})
	}
}

func TestEnvMistakes(t *testing.T) {
	for _, c := range [][2]string{
		{"sk-hunter2", "has no ="},
		{"gsk_hunter", "has no ="},
		{"postgres://u:hunter2@h?a=b", "with a name of"},
		{"=hunter2", "with a name of"},
		{"set K=hunter2", "with a name of"},
		{"// hunter2", "a comment starts with #"},
		{`K='hunter2's'`, "text follows the closing quote"},
		{"K=\"hunter2\nB=\"#fff\"", "is not closed"},
		{`K="hunter2\`, "is not closed"},
		{`K="hunter2\"` + "\nB=\"c\"", `the \" at the end`},
		{"K=" + strings.Repeat("${A}", 9000), "over 8 MiB"},
	} {
		t.Run(c[1], func(t *testing.T) {
			err := loadEnv(t, "A='"+strings.Repeat("x", 1000)+"\r\ny'\r\n\ufeff"+c[0])
			wantMistake(t, err, ".env:3: ")
			wantMistake(t, err, c[1])
			if os.Getenv("A") != "" {
				t.Error("part of the file was loaded")
			}
		})
	}
}
