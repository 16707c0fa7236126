// Package attachment decides what an attached file is, and reads those that are text.
package attachment

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/llm"
)

// headBytes is how much of a file is read to tell text from binary data.
const headBytes = 1024

var (
	textType  = regexp.MustCompile(`(?i)^text/|^[^;]*(?:json|xml|yaml|toml|javascript|sql)\s*(?:;|$)`)
	mediaType = regexp.MustCompile(`(?i)^(?:image/|audio/|video/|application/pdf)`)
	// imageType matches the image types that providers read. No system gives them to a text file.
	imageType = regexp.MustCompile(`(?i)^image/(?:png|jpe?g|gif|webp|\*)`)
	// closingTag matches whatever a model could take for the end of a document.
	closingTag = regexp.MustCompile(`<(\s*/\s*(?i:document)(?:[\s/>]|$))`)
)

// Text returns a file that is text as a model should read it, with its name.
// Of a binary file it reads only the start.
//
// Text that [Check] refuses can still come from a tool or an older thread. It is
// returned as far as it can be read, with a warning for the model.
func Text(media *llm.Media) (text string, ok bool) {
	content, ok, err := read(media)
	if !ok {
		return "", false
	}
	attributes := fmt.Sprintf("name=%q", cmp.Or(media.Name, "attachment"))
	if err != nil {
		attributes += ` warning="The file is not UTF-8, so some characters are lost."`
		content = bytes.ReplaceAll(content, []byte{0}, nil)
	}
	return "<document " + escape(attributes) + ">\n" + escape(string(content)) + "\n</document>", true
}

func escape(text string) string { return closingTag.ReplaceAllString(text, "&lt;$1") }

// Check returns an error for a file that is text in an unknown encoding.
func Check(media *llm.Media) error {
	if _, _, err := read(media); err != nil {
		return fmt.Errorf(`%s is %w; save it as UTF-8, or name its charset in its type, as in "text/csv; charset=windows-1252"`, Describe(media), err)
	}
	return nil
}

// Describe names a file in a message.
func Describe(media *llm.Media) string {
	name := media.Name
	if name == "" && !strings.HasPrefix(media.URL, "data:") {
		// Only the file's name is taken, since the rest of a URL may hold a secret.
		if address, err := url.Parse(media.URL); err == nil {
			_, name = path.Split(address.Path)
		}
	}
	if name == "" {
		return "an attachment"
	}
	return fmt.Sprintf("the attachment %.200q", name)
}

// read decodes a file if it is text.
func read(media *llm.Media) (content []byte, isText bool, err error) {
	if !beginsAsText(inline(*media, headBytes)) {
		return nil, false, nil
	}
	whole := Inline(*media)
	content, err = charset.Decode(whole.Data, whole.MIMEType)
	if err != nil && mediaType.MatchString(whole.MIMEType) && !isCalledText(whole) {
		return nil, false, nil // raw sound, for example, need not have control characters
	}
	return content, true, err
}

// beginsAsText reports whether a file's first bytes are text. Labels are often wrong:
// Windows calls a CSV file application/vnd.ms-excel, and TypeScript video/mp2t.
func beginsAsText(media llm.Media) bool {
	head := media.Data[:min(len(media.Data), headBytes)]
	if len(head) == 0 || isPDF(head, media.MIMEType) || imageType.MatchString(media.MIMEType) && !isCalledText(media) {
		return false
	}
	decoded, _ := charset.Decode(head, media.MIMEType) // the head may end within a character
	if !bytes.ContainsFunc(decoded, isBinary) {
		return true
	}
	// A file that is called text may have control characters, unless it is in a known binary format.
	format := http.DetectContentType(head)
	return isCalledText(media) && (format == "application/octet-stream" || textType.MatchString(format))
}

// isCalledText reports whether a file's type or name says that it is text.
func isCalledText(media llm.Media) bool {
	return textType.MatchString(media.MIMEType) || strings.HasPrefix(mime.TypeByExtension(path.Ext(media.Name)), "text/")
}

// isPDF recognises a PDF, which could pass for text as it can be all ASCII. PDF
// readers allow other bytes before the signature.
func isPDF(head []byte, mimeType string) bool {
	at := bytes.Index(head, []byte("%PDF-"))
	return at == 0 || at > 0 && strings.EqualFold(mimeType, "application/pdf")
}

// isBinary reports whether r is a control character that plain text does not have.
func isBinary(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\v\f\r\x1b", r) }
