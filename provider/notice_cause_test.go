package provider_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/redact"
)

func TestAReasonForEndingEarlyFollowsTheCauseMark(t *testing.T) {
	body := events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"node 7 refused ` + mock.Key + `"}}}`)
	response, err := stream(t, answering(mock.Responses, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	}), hello())
	want := []string{"the provider ended the reply before it was finished" + redact.CauseMark + "node 7 refused " + redact.Mark}
	if err != nil || !slices.Equal(response.Notices, want) {
		t.Errorf("got %q and %v, want %q", response.Notices, err, want)
	}
}
