# From the repository root: docker build -f deploy/Dockerfile -t dynamicctl:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /dynamicctl ./cmd/dynamicctl

FROM scratch
# http inputs verify servers against these roots.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /dynamicctl /dynamicctl
USER 65532:65532
ENTRYPOINT ["/dynamicctl"]
