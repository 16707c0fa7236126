package object

import (
	"net/http"
	"net/url"
	"testing"
)

// The wanted values were computed with Qiniu's Go SDK.
func TestKodoSignatures(t *testing.T) {
	const key, deadline = "n8n-threads/t1.json", 1800000000
	keys, entry := kodoKeys{"AK", "SK"}, urlBase64([]byte("bkt:"+key))
	token, err := keys.uploadToken(uploadPolicy{Scope: "bkt:" + key, Deadline: deadline})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ got, want string }{
		{entry, "Ymt0Om44bi10aHJlYWRzL3QxLmpzb24="},
		{token, "AK:GDPwc_DeqIHWLoRLuGMEzC-gCsI=:" + urlBase64([]byte(`{"scope":"bkt:n8n-threads/t1.json","deadline":1800000000}`))},
		{keys.authorization(http.MethodGet, &url.URL{Host: "rs-z0.qiniuapi.com", Path: "/stat/" + entry}), "Qiniu AK:Dn9EUBo6xOD5b2Bi-LT6RtQH_54="},
		{keys.downloadURL(*parseHost("dl.example.com"), key, deadline), "https://dl.example.com/n8n-threads/t1.json?e=1800000000&token=AK:xRC87U52jhin065THiDDBIzij5U="},
	} {
		if test.got != test.want {
			t.Errorf("got %s, want %s", test.got, test.want)
		}
	}
}
