// Package qiniu has tools on Qiniu's AI API: web search, OCR, and the
// generation of images and videos.
//
//	search, err := qiniu.WebSearch(nil) // reads QINIU_API_KEY
//
// Each constructor takes the options of the provider "qiniu", which may be nil,
// and opens nothing. Its error names a missing key or a wrong setting. The tool
// is returned even then, and its calls fail with that error.
//
// The tools follow Qiniu's documentation and SDK, and have not been tested against
// the live service. Package builtin has the same tools on other services.
package qiniu

import (
	"cmp"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

// The models used when none is named.
const (
	DefaultImageModel = "kling-v2-1"
	DefaultVideoModel = "kling-video-o1"
)

type api struct{ *hosted.Client }

func connect(opts *provider.Options) api {
	settings := *cmp.Or(opts, &provider.Options{})
	settings.Vendor = cmp.Or(settings.Vendor, "qiniu")
	return api{hosted.Connect(settings)}
}
