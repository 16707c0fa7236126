package object

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const (
	kodoDirectory = "uc.qiniuapi.com"
	kodoTokenLife = time.Hour // generous, for clocks that are off

	kodoNoSuchObject = 612
	kodoExists       = 614
)

type kodo struct {
	keys   kodoKeys
	bucket string
	hosts  map[string]*url.URL
	client *http.Client
}

func connectKodo(ctx context.Context, at *location, transport http.RoundTripper) (service, error) {
	k := kodo{
		keys:   kodoKeys{at.accessKey, at.secretKey},
		bucket: at.bucket,
		hosts:  map[string]*url.URL{"uc": parseHost(kodoDirectory)},
		client: &http.Client{Transport: transport},
	}
	if at.region != "" {
		k.hosts["up"] = parseHost("up-" + at.region + ".qiniup.com")
		k.hosts["rs"] = parseHost("rs-" + at.region + ".qiniuapi.com")
		k.hosts["rsf"] = parseHost("rsf-" + at.region + ".qiniuapi.com")
	}
	if at.region == "z0" {
		k.hosts["up"] = parseHost("up.qiniup.com")
	}
	maps.Copy(k.hosts, at.hosts)
	if len(k.hosts) == len(at.kind.hosts) {
		return k, nil
	}
	return k, k.findHosts(ctx)
}

// findHosts asks for the hosts that are not yet known.
func (k kodo) findHosts(ctx context.Context) error {
	type domains struct {
		Domains []string `json:"domains"`
	}
	var answer struct {
		Hosts []struct {
			Up       domains `json:"up"`
			RS       domains `json:"rs"`
			RSF      domains `json:"rsf"`
			Download domains `json:"io_src"` // the origin: a CDN could serve stale copies
		} `json:"hosts"`
	}
	_, err := retry(ctx, func(ctx context.Context) (any, error) {
		return nil, k.manage(ctx, http.MethodGet, "uc", "/v4/query", url.Values{"ak": {k.keys.access}, "bucket": {k.bucket}}, &answer)
	})
	if err == nil && len(answer.Hosts) == 0 {
		err = errors.New("the answer names none")
	}
	if err != nil {
		return fmt.Errorf("look up the bucket's hosts: %w", err)
	}
	region := answer.Hosts[0]
	for name, found := range map[string]domains{"up": region.Up, "rs": region.RS, "rsf": region.RSF, "download": region.Download} {
		if k.hosts[name] == nil && len(found.Domains) > 0 {
			k.hosts[name] = parseHost(k.hosts["uc"].Scheme + "://" + found.Domains[0])
		}
		if k.hosts[name] == nil {
			return fmt.Errorf("the service names no %s host for the bucket; add %[1]s=HOST to the URL", name)
		}
	}
	return nil
}

// send makes a request, and returns the answer's body if its status is 200.
func (k kodo) send(ctx context.Context, method, address string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	response, err := k.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the URL, which may hold a token
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem struct {
		Error string `json:"error"`
	}
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 4096), &problem, jsonx.Lenient) // the status alone will do
	return nil, statusError{fmt.Errorf("%s answered %d %q", request.URL.Host, response.StatusCode, problem.Error), response.StatusCode}
}

func statusOf(err error) int {
	r, _ := errors.AsType[statusError](err)
	return r.status
}

// manage makes a signed request, and decodes the answer into result unless it is nil.
func (k kodo) manage(ctx context.Context, method, host, path string, query url.Values, result any) error {
	u := *k.hosts[host]
	u.Path, u.RawQuery = path, query.Encode()
	header := http.Header{"Content-Type": {formType}, "Authorization": {k.keys.authorization(method, &u)}}
	body, err := k.send(ctx, method, u.String(), header, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil || result == nil {
		return err
	}
	return jsonx.Unmarshal(data, result)
}

func (k kodo) put(ctx context.Context, key string, data []byte, createOnly bool) error {
	policy := uploadPolicy{Scope: k.bucket + ":" + key, Deadline: time.Now().Add(kodoTokenLife).Unix()}
	if createOnly {
		policy.InsertOnly = 1
	}
	token, err := k.keys.uploadToken(policy)
	if err != nil {
		return err
	}
	// Writes to a buffer do not fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("token", token)
	_ = form.WriteField("key", key)
	_ = form.WriteField("crc32", fmt.Sprint(crc32.ChecksumIEEE(data)))
	file, _ := form.CreateFormFile("file", "object")
	_, _ = file.Write(data)
	_ = form.Close()

	answer, err := k.send(ctx, http.MethodPost, k.hosts["up"].String()+"/", http.Header{"Content-Type": {form.FormDataContentType()}}, &body)
	if statusOf(err) == kodoExists {
		return errExists
	} else if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, answer) // to use the connection again
	return answer.Close()
}

func (k kodo) get(ctx context.Context, key string) (io.ReadCloser, error) {
	body, err := k.send(ctx, http.MethodGet, k.keys.downloadURL(*k.hosts["download"], key, time.Now().Add(kodoTokenLife).Unix()), nil, nil)
	if statusOf(err) == http.StatusNotFound {
		return nil, errMissing
	}
	return body, err
}

// list starts at the first name and skips those up to after, because Kodo can
// continue a list only from a marker that it gave out.
func (k kodo) list(ctx context.Context, prefix, after string, limit int) (objects []object, err error) {
	query := url.Values{"bucket": {k.bucket}, "prefix": {prefix}, "limit": {strconv.Itoa(limit)}}
	for {
		var page struct {
			Marker string `json:"marker"`
			Items  []struct {
				Key     string `json:"key"`
				Size    int64  `json:"fsize"`
				PutTime int64  `json:"putTime"` // in units of 100 ns
			} `json:"items"`
		}
		if err := k.manage(ctx, http.MethodPost, "rsf", "/list", query, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if item.Key > after && len(objects) < limit {
				objects = append(objects, object{item.Key, item.Size, time.Unix(0, item.PutTime*100)})
			}
		}
		if page.Marker == "" || len(objects) == limit {
			return objects, nil
		}
		query.Set("marker", page.Marker)
		query.Set("limit", strconv.Itoa(maxListPage))
	}
}

func (k kodo) remove(ctx context.Context, key string) error {
	err := k.manage(ctx, http.MethodPost, "rs", "/delete/"+urlBase64([]byte(k.bucket+":"+key)), nil, nil)
	if statusOf(err) == kodoNoSuchObject {
		return nil
	}
	return err
}
