// Package builtin has ready-made tools.
//
// [Calculator], [CurrentDateTime] and [DaysBetweenDates] need no service.
// [SearXNG], [VisionOCR] and [OpenAIImages] search the web, read images and
// generate them. To a model they look like the same tools of package qiniu.
package builtin
