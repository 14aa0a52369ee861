# One image with the CLI and the example executor; docker-compose.yml runs both from it.
FROM golang:1.26-alpine AS build
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/ ./cmd/nacron ./examples/orders

# Alpine brings wget, for health checks.
FROM alpine:3.22
COPY --from=build /out/ /usr/local/bin/
USER 65534:65534
CMD ["nacron", "--help"]
