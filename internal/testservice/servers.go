package testservice

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/redis/go-redis/v9"

	"github.com/freshet-run/freshet/internal/testenv"
)

// Postgres starts PostgreSQL, from Debian's package or from PATH. Each store
// is a database.
func Postgres(t testing.TB) *Server {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if len(found) == 0 {
		found = append(found, testenv.Program(t, "initdb"))
	}
	initdb := found[len(found)-1]

	s := newServer(t, syscall.SIGQUIT) // unlike SIGKILL, it also ends the server's children
	if os.Geteuid() == 0 {             // PostgreSQL refuses to run as root
		postgres, err := user.Lookup("postgres")
		if err != nil {
			testenv.Missing(t, "a user named postgres, when it runs as root")
		}
		s.account = &account{}
		_, err = fmt.Sscan(postgres.Uid+" "+postgres.Gid, &s.account.uid, &s.account.gid)
		s.must(err)
		s.must(os.Chown(s.dir, s.account.uid, s.account.gid))
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644))
	if output, err := s.cmd(initdb, "-D", "data", "-U", "test", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	s.command = []string{
		filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", host, "-p", s.port(), "-k", "",
		"-c", "fsync=off", "-c", "max_connections=300",
	}

	url := func(database string) string {
		return fmt.Sprintf("postgres://test:%s@%s/%s?sslmode=disable", Password, s.Addr, database)
	}
	execute := func(ctx context.Context, statement string) error {
		conn, err := pgx.Connect(ctx, url("postgres"))
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, statement)
		return err
	}
	s.ready = func(ctx context.Context) error { return execute(ctx, "SELECT 1") }
	s.create = func(ctx context.Context, name string) (string, error) {
		return url(name), execute(ctx, "CREATE DATABASE "+name)
	}
	return s.launch()
}

// Redis starts redis-server from PATH. Each store is a prefix.
func Redis(t testing.TB) *Server {
	t.Helper()
	program := testenv.Program(t, "redis-server")
	s := newServer(t, syscall.SIGKILL)
	s.command = []string{
		program, "--bind", host, "--port", s.port(), "--requirepass", Password,
		"--save", "", "--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0",
	}
	s.ready = func(ctx context.Context) error {
		// Dial first, because the client logs every connection that fails.
		conn, err := net.Dial("tcp", s.Addr)
		if err != nil {
			return err
		}
		conn.Close()
		client := redis.NewClient(&redis.Options{Addr: s.Addr, Password: Password, Protocol: 2})
		defer client.Close()
		return client.DBSize(ctx).Err() // refused while the data loads
	}
	s.create = func(_ context.Context, name string) (string, error) {
		return fmt.Sprintf("redis://:%s@%s?prefix=%s:", Password, s.Addr, name), nil
	}
	return s.launch()
}

// S3 starts SeaweedFS, whose program on PATH is weed. Each store is a prefix
// in one bucket. It may hold up writes for 15 seconds after it starts, takes
// longer to restart, and makes writers of one object wait a second each.
func S3(t testing.TB) *Server {
	t.Helper()
	const bucket = "threads"
	program := testenv.Program(t, "weed")
	s := newServer(t, syscall.SIGKILL)
	identities := `{"identities":[{"name":"test","credentials":[{"accessKey":"test","secretKey":"` + Password + `"}],"actions":["Admin"]}]}`
	s.must(os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600))
	s.command = []string{
		program, "server", "-dir=" + s.dir, "-ip=" + host, "-ip.bind=" + host, "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.port=" + s.port(), "-s3.port.iceberg=0", "-s3.config=s3.json",
		"-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"),
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		grpcPort := strconv.Itoa(freePort())
		s.command = append(s.command, "-"+part+".port.grpc="+grpcPort)
		if part != "s3" {
			s.command = append(s.command, fmt.Sprintf("-%s.port=%d", part, freePort()))
		}
		t.Cleanup(func() { os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", part, grpcPort)) })
	}

	client, err := minio.New(s.Addr, &minio.Options{Creds: credentials.NewStaticV4("test", Password, ""), Region: "us-east-1", MaxRetries: 1})
	s.must(err)
	s.ready = func(ctx context.Context) error {
		_ = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // the write tells whether it is there
		_, err := client.PutObject(ctx, bucket, "ready", strings.NewReader("1"), 1, minio.PutObjectOptions{})
		return err
	}
	s.create = func(_ context.Context, name string) (string, error) {
		return fmt.Sprintf("s3://test:%s@%s/%s?endpoint=http://%s", Password, bucket, name, s.Addr), nil
	}
	return s.launch()
}
