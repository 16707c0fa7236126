package object

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// roleTimeout is how long to wait for a role's credentials. Outside AWS, the
// request gets no answer.
const roleTimeout = 3 * time.Second

type s3 struct {
	client *minio.Core
	bucket string
}

func connectS3(_ context.Context, at *location, transport http.RoundTripper) (service, error) {
	keys := credentials.NewStaticV4(at.accessKey, at.secretKey, "")
	if at.accessKey == "" {
		keys = environmentKeys(transport)
	}
	found, err := keys.GetWithContext(nil)
	if err != nil || found.SecretAccessKey == "" {
		return nil, errors.New("no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write s3://KEY:SECRET@bucket/prefix")
	}
	at.label.Secrets = append(at.label.Secrets, found.SecretAccessKey, found.SessionToken)

	endpoint := at.hosts["endpoint"]
	if endpoint == nil {
		endpoint = parseHost(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"))
		if endpoint == nil {
			return nil, errors.New("AWS_ENDPOINT_URL must be a URL such as http://127.0.0.1:9000, with no path")
		}
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(at.region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), // if empty, the client asks the service
		Transport:  transport,
		MaxRetries: 1, // one attempt, because bucket.create must know whether a put was repeated
	})
	return s3{client, at.bucket}, err
}

func environmentKeys(transport http.RoundTripper) *credentials.Credentials {
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	inContainer := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) != ""
	if inContainer || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		sources = append(sources, &credentials.IAM{Client: &http.Client{Transport: transport, Timeout: roleTimeout}})
	}
	return credentials.NewChainCredentials(sources)
}

// translate turns the client's errors into those that a [service] returns.
func translate(err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		return err
	case answer.Code == minio.NoSuchKey:
		return errMissing
	case answer.StatusCode == http.StatusPreconditionFailed:
		return errExists
	}
	return statusError{fmt.Errorf("%s: %w", answer.Code, err), answer.StatusCode}
}

func (s s3) put(ctx context.Context, key string, body []byte, createOnly bool) error {
	opts := minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true}
	if createOnly {
		opts.SetMatchETagExcept("*")
	}
	_, err := s.client.Client.PutObject(ctx, s.bucket, key, bytes.NewReader(body), int64(len(body)), opts)
	return translate(err)
}

func (s s3) get(ctx context.Context, key string) (io.ReadCloser, error) {
	body, _, _, err := s.client.GetObject(ctx, s.bucket, key, minio.GetObjectOptions{})
	return body, translate(err)
}

func (s s3) list(ctx context.Context, prefix, after string, limit int) (objects []object, err error) {
	opts := minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, MaxKeys: limit, Recursive: true}
	for o := range s.client.ListObjectsIter(ctx, s.bucket, opts) {
		if o.Err != nil {
			return nil, translate(o.Err)
		}
		objects = append(objects, object{o.Key, o.Size, o.LastModified})
		if len(objects) == limit {
			break
		}
	}
	return objects, ctx.Err() // the client ends a cancelled list as if it were whole
}

func (s s3) remove(ctx context.Context, key string) error {
	if err := translate(s.client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{})); !errors.Is(err, errMissing) {
		return err
	}
	return nil
}
