package object_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qiniu/go-sdk/v7/auth"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const secretKey = "kodo-secret-key"

// The stand-in checks signatures with Qiniu's SDK, not with the code under test.
var officialKeys = auth.New("AK", secretKey)

// A standIn is Kodo as its documents describe it, with one bucket, "bkt". Each
// service has a host of its own.
type standIn struct {
	hosts map[string]string

	mu                sync.Mutex
	objects           map[string]stored
	markers           map[string]string // opaque, to the key that they follow
	ignoresInsertOnly bool
}

type stored struct {
	data []byte
	put  time.Time
}

type problem string

func newStandIn(t *testing.T) *standIn {
	k := &standIn{hosts: map[string]string{}, objects: map[string]stored{}, markers: map[string]string{}}
	for name, route := range map[string]struct {
		pattern string
		serve   func(*http.Request) (status int, answer any)
	}{
		"uc": {"GET /v4/query", k.query}, "up": {"POST /{$}", k.upload}, "download": {"GET /", k.download},
		"rs": {"POST /delete/{entry}", k.delete}, "rsf": {"POST /list", k.list},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			k.mu.Lock()
			status, answer := route.serve(r)
			k.mu.Unlock()
			if text, ok := answer.(problem); ok {
				answer = map[string]problem{"error": text}
			}
			body, raw := answer.([]byte)
			if !raw {
				body, _ = jsonx.Marshal(answer)
				w.Header().Set("Content-Type", "application/json")
			}
			w.WriteHeader(status)
			_, _ = w.Write(body)
		})
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		k.hosts[name] = server.Listener.Addr().String()
	}
	return k
}

func (k *standIn) url() string { return "kodo://AK:" + secretKey + "@bkt?uc=http://" + k.hosts["uc"] }

// keys returns the keys that have a prefix, in order.
func (k *standIn) keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func signed(r *http.Request) bool {
	token, err := officialKeys.SignRequestV2(r)
	return err == nil && r.Header.Get("Authorization") == "Qiniu "+token
}

func (k *standIn) query(r *http.Request) (int, any) {
	if r.FormValue("ak") != "AK" || r.FormValue("bucket") != "bkt" {
		return 631, problem("no such bucket")
	}
	region := map[string]any{"region": "z0", "ttl": 86400}
	for field, host := range map[string]string{"up": "up", "rs": "rs", "rsf": "rsf", "io_src": "download"} {
		region[field] = map[string]any{"domains": []string{k.hosts[host]}}
	}
	return http.StatusOK, map[string]any{"hosts": []any{region}}
}

func (k *standIn) upload(r *http.Request) (int, any) {
	file, _, err := r.FormFile("file")
	if err != nil {
		return http.StatusBadRequest, problem(err.Error())
	}
	data, _ := io.ReadAll(file)
	token, key := r.FormValue("token"), r.FormValue("key")
	encoded, _ := base64.URLEncoding.DecodeString(token[strings.LastIndex(token, ":")+1:])
	var policy struct {
		Scope      string `json:"scope"`
		Deadline   int64  `json:"deadline"`
		InsertOnly int    `json:"insertOnly"`
	}
	old, exists := k.objects[key]
	switch sum, _ := strconv.ParseUint(r.FormValue("crc32"), 10, 32); {
	case token != officialKeys.SignWithData(encoded) || jsonx.Unmarshal(encoded, &policy) != nil || policy.Deadline < time.Now().Unix():
		return http.StatusUnauthorized, problem("bad token")
	case policy.Scope != "bkt" && policy.Scope != "bkt:"+key || len(key) > 750:
		return http.StatusForbidden, problem("key doesn't match with scope")
	case uint32(sum) != crc32.ChecksumIEEE(data):
		return http.StatusNotAcceptable, problem("crc32 not match")
	case exists && (policy.Scope == "bkt" || policy.InsertOnly != 0) && !bytes.Equal(old.data, data) && !k.ignoresInsertOnly:
		return 614, problem("file exists")
	}
	k.objects[key] = stored{data, time.Now()}
	return http.StatusOK, map[string]string{"key": key, "hash": "unchecked"}
}

func (k *standIn) download(r *http.Request) (int, any) {
	address, token, _ := strings.Cut("http://"+r.Host+r.RequestURI, "&token=")
	if deadline, _ := strconv.ParseInt(r.FormValue("e"), 10, 64); token != officialKeys.Sign([]byte(address)) || deadline < time.Now().Unix() {
		return http.StatusUnauthorized, problem("bad token")
	}
	if o, ok := k.objects[r.URL.Path[1:]]; ok {
		return http.StatusOK, o.data
	}
	return http.StatusNotFound, problem("Document not found")
}

func (k *standIn) delete(r *http.Request) (int, any) {
	entry, _ := base64.URLEncoding.DecodeString(r.PathValue("entry"))
	key, ours := strings.CutPrefix(string(entry), "bkt:")
	if !signed(r) || !ours {
		return http.StatusUnauthorized, problem("bad token")
	}
	if _, ok := k.objects[key]; !ok {
		return 612, problem("no such file or directory")
	}
	delete(k.objects, key)
	return http.StatusOK, []byte{}
}

func (k *standIn) list(r *http.Request) (int, any) {
	if !signed(r) || r.FormValue("bucket") != "bkt" {
		return http.StatusUnauthorized, problem("bad token")
	}
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	after, known := k.markers[r.FormValue("marker")]
	if limit < 1 || limit > 1000 || !known && r.FormValue("marker") != "" {
		return http.StatusBadRequest, problem("invalid limit or marker")
	}
	keys := slices.DeleteFunc(k.keys(r.FormValue("prefix")), func(key string) bool { return key <= after })
	page, items := map[string]any{}, []any{}
	if len(keys) > limit {
		keys = keys[:limit]
		marker := fmt.Sprint("marker", len(k.markers))
		page["marker"], k.markers[marker] = marker, keys[limit-1]
	}
	for _, key := range keys {
		items = append(items, map[string]any{"key": key, "fsize": len(k.objects[key].data), "putTime": k.objects[key].put.UnixNano() / 100})
	}
	page["items"] = items
	return http.StatusOK, page
}
