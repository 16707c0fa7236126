package server

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"sync"

	"github.com/freshet-run/freshet/server/internal/front"
)

// consoleBuild is made from web/ by "npm run build".
//
//go:embed console
var consoleBuild embed.FS

// consolePolicy lets the page run its own script and call its own server. Media
// from elsewhere is allowed because the console loads it when the reader asks.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'; " +
	"img-src 'self' blob: data: https:; media-src blob: data: https:; base-uri 'none'; form-action 'none'; " +
	"frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consoleTypes is used in place of the system's table of media types, which on Windows
// may say that a script is plain text.
var consoleTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".txt": "text/plain; charset=utf-8", ".svg": "image/svg+xml", ".woff2": "font/woff2",
}

// A Welcome introduces a server's agents in the console.
type Welcome struct {
	// Notice stands above every page. It is Markdown.
	Notice string `json:"notice,omitzero"`
	// Prompts are offered in a new chat, by the agent's name.
	Prompts map[string][]Prompt `json:"prompts"`
}

// A Prompt is a message that the console sends on a click.
type Prompt struct {
	Text  string `json:"text"`  // for an agent with a signature, the JSON of its input
	Shows string `json:"shows"` // a few words on what will happen
}

func (o *Options) welcome(r *front.Request) error {
	return r.WriteJSON(http.StatusOK, o.Welcome)
}

type asset struct {
	plain, gzipped []byte
	digest         [sha256.Size]byte
}

// consoleAssets compresses the files on the first request, so that programs start no slower.
var consoleAssets = sync.OnceValue(func() map[string]asset {
	// Neither an embedded file nor a buffer can fail.
	assets := map[string]asset{}
	files, _ := consoleBuild.ReadDir("console")
	for _, file := range files {
		plain, _ := consoleBuild.ReadFile("console/" + file.Name())
		var gzipped bytes.Buffer
		compressor := gzip.NewWriter(&gzipped)
		_, _ = compressor.Write(plain)
		_ = compressor.Close()
		assets[file.Name()] = asset{plain, gzipped.Bytes(), sha256.Sum256(plain)}
	}
	return assets
})

func acceptsGzip(header http.Header) bool {
	accepts, _ := regexp.MatchString(`\bgzip *($|,|; *q=0*\.?0*[1-9])`, header.Get("Accept-Encoding"))
	return accepts
}

func consoleFile(r *front.Request) error {
	name := cmp.Or(r.PathValue("file"), "index.html")
	file, ok := consoleAssets()[name]
	if !ok {
		return front.Problemf(http.StatusNotFound, "the console has no file %q", name)
	}
	header, body := r.Writer.Header(), file.plain
	if acceptsGzip(r.Header) {
		header.Set("Content-Encoding", "gzip")
		body = file.gzipped
	}
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`W/"%x"`, file.digest[:12]))
	header.Add("Vary", "Accept-Encoding")
	r.WriteFile(consoleTypes[path.Ext(name)], consolePolicy, body)
	return nil
}
