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
	"time"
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

// consoleTypes does not rely on the system's table, which on Windows can call
// a script plain text.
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

func (s *server) welcome(w http.ResponseWriter, _ *request) error {
	return writeJSON(w, http.StatusOK, s.opts.Welcome)
}

type asset struct {
	plain, gzipped []byte
	digest         [sha256.Size]byte
}

// consoleAssets waits for the first visitor, so that programs start no slower.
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

func consoleFile(w http.ResponseWriter, r *request) error {
	name := cmp.Or(r.PathValue("file"), "index.html")
	file, ok := consoleAssets()[name]
	if !ok {
		return problemf(http.StatusNotFound, "the console has no file %q", name)
	}
	header, body := w.Header(), file.plain
	if acceptsGzip(r.Header) {
		header.Set("Content-Encoding", "gzip")
		body = file.gzipped
	}
	header.Set("Content-Type", consoleTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", consolePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`W/"%x"`, file.digest[:12]))
	header.Add("Vary", "Accept-Encoding")
	limitWriting(w, len(body))
	http.ServeContent(w, r.Request, "", time.Time{}, bytes.NewReader(body))
	return nil
}
