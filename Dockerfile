FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/freshet ./cmd/freshet && mkdir /out/data

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/freshet /usr/local/bin/freshet
# freshet.yaml is read from here, and a SQLite store is written here.
COPY --from=build --chown=nonroot:nonroot /out/data /data
WORKDIR /data
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["freshet"]
CMD ["serve", "--addr", "0.0.0.0:8787"]
