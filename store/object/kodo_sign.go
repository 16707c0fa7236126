package object

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/url"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const formType = "application/x-www-form-urlencoded"

// kodoKeys make Kodo's three kinds of credential.
type kodoKeys struct{ access, secret string }

func urlBase64(data []byte) string { return base64.URLEncoding.EncodeToString(data) }

func (k kodoKeys) sign(text string) string {
	mac := hmac.New(sha1.New, []byte(k.secret))
	mac.Write([]byte(text))
	return k.access + ":" + urlBase64(mac.Sum(nil))
}

type uploadPolicy struct {
	Scope      string `json:"scope"`
	Deadline   int64  `json:"deadline"`
	InsertOnly int    `json:"insertOnly,omitzero"`
}

func (k kodoKeys) uploadToken(policy uploadPolicy) (string, error) {
	encoded, err := jsonx.Marshal(policy)
	return k.sign(urlBase64(encoded)) + ":" + urlBase64(encoded), err
}

// authorization signs a request of type formType that has no body.
func (k kodoKeys) authorization(method string, u *url.URL) string {
	return "Qiniu " + k.sign(fmt.Sprintf("%s %s\nHost: %s\nContent-Type: %s\n\n", method, u.RequestURI(), u.Host, formType))
}

func (k kodoKeys) downloadURL(host url.URL, key string, deadline int64) string {
	host.Path, host.RawQuery = "/"+key, fmt.Sprint("e=", deadline)
	return host.String() + "&token=" + k.sign(host.String())
}
