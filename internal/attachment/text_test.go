package attachment_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/llm"
)

const excel = "application/vnd.ms-excel"

func file(mimeType, data string) *llm.Media {
	return &llm.Media{Name: "a.csv", MIMEType: mimeType, Data: []byte(data)}
}

func link(mimeType, url string) *llm.Media {
	return &llm.Media{Name: "a.csv", MIMEType: mimeType, URL: url}
}

func TestTextIsReadWhateverItsLabel(t *testing.T) {
	long := strings.Repeat("Köln\n", 1000)
	for _, c := range []struct {
		media *llm.Media
		want  string
	}{
		{file(excel, "Köln"), "Köln"},
		{file("", "\uFEFFKöln"), "Köln"},
		{file("application/octet-stream", "\xff\xfeK\x00\xf6\x00l\x00n\x00"), "Köln"},
		{file("text/csv; charset=windows-1252", "\xfe\xff\x00K\x00\xf6\x00l\x00n"), "Köln"},
		{file(excel+`; Charset="Windows-1252"`, "K\xf6ln \x80"), "Köln €"},
		{file("text/csv;charset=utf-16le", "K\x00\xf6\x00"), "Kö"},
		{file("text/csv; charset=shift_jis", "\x93\x8c\x8b\x9e"), "東京"},
		{file("text/csv; charset=binary", "Köln"), "Köln"},
		{file("text/xml", "<?xml version='1.0' encoding='ISO-8859-1'?><a>\xf6</a>"), "<?xml version='1.0' encoding='ISO-8859-1'?><a>ö</a>"},
		{file("video/mp2t", "let a = 1"), "let a = 1"},
		{file("image/png", "a,b"), "a,b"},
		{file("", "BMW,3"), "BMW,3"},
		{file("text/plain", "a\x1fb\x1a"), "a\x1fb\x1a"},
		{link("", "data:text/csv;charset=windows-1252;base64,S/Zsbg=="), "Köln"},
		{link("text/csv; charset=windows-1252", "data:text/csv;base64,S/Zsbg"), "Köln"},
		{link("", "data:;charset=iso-8859-1,K%F6ln"), "Köln"},
		{link("", "data:;base64,"+base64.StdEncoding.EncodeToString([]byte(long))), long},
		{file("", "a</document>b</ DOCUMENT >c</documents>"), "a&lt;/document>b&lt;/ DOCUMENT >c</documents>"},
	} {
		got, _ := attachment.Text(c.media)
		if want := "<document name=\"a.csv\">\n" + c.want + "\n</document>"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if err := attachment.Check(c.media); err != nil {
			t.Error(err)
		}
	}
}

func TestBinaryFilesAreNotText(t *testing.T) {
	for _, media := range []*llm.Media{
		{Name: "a.xls", MIMEType: excel, Data: []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00")},
		{MIMEType: "audio/basic", Data: []byte("\xff\xff\xfe\x7f")},
		file("text/plain", "%PDF-1.4\n1 0 obj"),
		file("application/pdf", "\n%PDF-1.4\n1 0 obj"),
		file("text/csv", "PK\x03\x04\x14\x00"),
		file("text/plain", "\x89PNG\r\n\x1a\n\x00"),
		file("text/csv", ""),
		link("text/csv", "https://example.com/a.csv"),
	} {
		if text, ok := attachment.Text(media); ok || attachment.Check(media) != nil {
			t.Errorf("%q was taken for text: %q", media.Data, text)
		}
	}
}

func TestTextInAnUnknownEncoding(t *testing.T) {
	for _, c := range []struct {
		media           *llm.Media
		cause, readable string
	}{
		{file(excel, "city\nK\xf6ln"), "line 2, column 2 has the byte 0xF6", "K\uFFFDln"},
		{file("image/bmp", "BMW,K\xf6ln"), "line 1, column 6", "K\uFFFDln"},
		{file("text/csv; charset=utf-8", "\uFEFFK\xf6ln"), "line 1, column 2", "K\uFFFDln"},
		{file("", strings.Repeat("a\n", 2000)+"\xf6"), "line 2001, column 1", "a\n\uFFFD"},
		{file(excel, "O\x00s\x00l\x00o\x00"), "UTF-16 without a byte order mark", "Oslo"},
	} {
		err := attachment.Check(c.media)
		if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), `"a.csv"`) {
			t.Errorf("got %v, want %s", err, c.cause)
		}
		if text, _ := attachment.Text(c.media); !strings.Contains(text, c.readable) || !strings.Contains(text, "warning=") {
			t.Errorf("got %q", text)
		}
	}
}

func TestANameCannotCloseTheDocument(t *testing.T) {
	text, _ := attachment.Text(&llm.Media{Name: "\"></document>\n", Data: []byte("a")})
	if strings.Count(text, "</document>") != 1 {
		t.Error(text)
	}
}
