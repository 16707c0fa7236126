package object_test

import (
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qiniu/go-sdk/v7/auth"
	"github.com/qiniu/go-sdk/v7/storage"

	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/store/object"
	"github.com/freshet-run/freshet/store/storetest"
	"github.com/freshet-run/freshet/thread"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func open(t *testing.T, url string, through http.RoundTripper) thread.Store {
	t.Helper()
	store, err := object.Open(t.Context(), url, &object.Options{Transport: through})
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func wantRefused(t *testing.T, url string, through http.RoundTripper, want string) {
	t.Helper()
	if _, err := object.Open(t.Context(), url, &object.Options{Transport: through}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func runContract(t *testing.T, newURL func(*testing.T) string) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		url := newURL(t)
		return func() (thread.Store, error) { return object.Open(t.Context(), url, nil) }
	}, nil)
}

func TestS3(t *testing.T) {
	server := testservice.S3(t)
	t.Run("Contract", func(t *testing.T) { runContract(t, func(t *testing.T) string { return server.NewStore(t) }) })
	t.Run("LostAnswers", func(t *testing.T) { loseAnswers(t, server.NewStore(t)) })

	t.Run("ServiceIgnoresConditions", func(t *testing.T) {
		wantRefused(t, server.NewStore(t), transport(func(r *http.Request) (*http.Response, error) {
			response, err := http.DefaultTransport.RoundTrip(r)
			if err == nil && response.StatusCode == http.StatusPreconditionFailed {
				response.StatusCode = http.StatusOK
			}
			return response, err
		}), "conditional writes")
	})

	t.Run("CredentialsFromTheEnvironment", func(t *testing.T) {
		for _, name := range []string{
			"AWS_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
			"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
		} {
			t.Setenv(name, "")
		}
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
		t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
		u, err := url.Parse(server.URL)
		must(t, err)
		u.User = nil
		wantRefused(t, u.String(), transport(func(r *http.Request) (*http.Response, error) {
			t.Errorf("a request went to %s", r.URL.Host)
			return nil, io.EOF
		}), "set AWS_ACCESS_KEY_ID")
		t.Setenv("AWS_ACCESS_KEY_ID", "test")
		t.Setenv("AWS_SECRET_ACCESS_KEY", testservice.Password)
		open(t, u.String(), nil)
	})
}

func TestKodoContract(t *testing.T) {
	runContract(t, func(t *testing.T) string { return newStandIn(t).url() })
}

func TestKodoRefusals(t *testing.T) {
	k := newStandIn(t)
	wantRefused(t, strings.Replace(k.url(), secretKey, "wrong", 1), nil, "401")
	wantRefused(t, strings.Replace(k.url(), "@bkt", "@other", 1), nil, "no such bucket")
	k.ignoresInsertOnly = true
	wantRefused(t, k.url(), nil, "conditional writes")
	k.objects["n8n-threads/format"] = stored{data: []byte("2\n")}
	wantRefused(t, k.url(), nil, "upgrade Freshet")
}

func TestKodoHostsFromTheURL(t *testing.T) {
	k := newStandIn(t)
	url := "kodo://AK:" + secretKey + "@bkt/my threads/线程?region=z1"
	for name, host := range k.hosts {
		url += "&" + name + "=http://" + host
	}
	open(t, url, transport(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == k.hosts["uc"] || r.URL.Hostname() != "127.0.0.1" {
			t.Errorf("a request went to %s", r.URL.Host)
			return nil, io.EOF
		}
		return http.DefaultTransport.RoundTrip(r)
	}))
	if _, ok := k.objects["my threads/线程/format"]; !ok {
		t.Errorf("the bucket holds %q", k.keys(""))
	}
}

// The stand-in is worth something only if it speaks Kodo as Qiniu's client does.
func TestTheOfficialSDKAgreesWithTheStandIn(t *testing.T) {
	k := newStandIn(t)
	config := &storage.Config{Zone: &storage.Region{SrcUpHosts: []string{k.hosts["up"]}}, RsHost: k.hosts["rs"], RsfHost: k.hosts["rsf"]}
	upload := func(keys *auth.Credentials, key, data string) error {
		policy := storage.PutPolicy{Scope: "bkt:" + key, InsertOnly: 1}
		return storage.NewFormUploader(config).Put(t.Context(), &storage.PutRet{}, policy.UploadToken(keys), key,
			strings.NewReader(data), int64(len(data)), &storage.PutExtra{UpHost: "http://" + k.hosts["up"]})
	}
	wantError := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, upload(officialKeys, "a", "first"))
	must(t, upload(officialKeys, "a", "first"))
	must(t, upload(officialKeys, "b", "second"))
	wantError(upload(officialKeys, "a", "other"), "file exists")
	wantError(upload(auth.New("AK", "wrong"), "c", "x"), "bad token")

	response, err := http.Get(storage.MakePrivateURL(officialKeys, "http://"+k.hosts["download"], "a", time.Now().Unix()+60))
	must(t, err)
	defer response.Body.Close()
	if data, _ := io.ReadAll(response.Body); string(data) != "first" {
		t.Errorf("downloaded %q", data)
	}

	manager := storage.NewBucketManager(officialKeys, config)
	marker := ""
	for _, want := range []string{"a", "b"} {
		items, _, next, more, err := manager.ListFiles("bkt", "", "", marker, 1)
		must(t, err)
		if len(items) != 1 || items[0].Key != want || more != (want == "a") {
			t.Fatalf("listed %v, more = %v; want %s", items, more, want)
		}
		marker = next
	}
	wantError(storage.NewBucketManager(auth.New("AK", "wrong"), config).Delete("bkt", "a"), "bad token")
	must(t, manager.Delete("bkt", "a"))
	wantError(manager.Delete("bkt", "a"), "no such file")
}
