package shell

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

const (
	maxDownload     = 1 << 20
	downloadTimeout = 30 * time.Second
)

// source is the flags that say where a configuration's settings come from.
type source struct{ value, file, url *cmdline.Value[string] }

func newSource() source {
	return source{
		value: cmdline.String("--value", "The settings themselves, or base64:TEXT"),
		file:  cmdline.Path("--file", "A file in the format of client.conf"),
		url:   cmdline.String("--url", "The http, https or file URL of such a file"),
	}
}

func (s source) all() []cmdline.Flag { return []cmdline.Flag{s.value, s.file, s.url} }

func (s source) read(ctx context.Context) (string, error) {
	var data []byte
	var err error
	encoded, isEncoded := strings.CutPrefix(s.value.Value, "base64:")
	switch {
	case isEncoded:
		data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	case s.value.Given:
		data = []byte(s.value.Value)
	case s.file.Given:
		data, err = os.ReadFile(s.file.Value)
	case s.url.Given:
		data, err = download(ctx, s.url.Value)
	default:
		return "", cmdline.Usagef("give the settings with --file, --url or --value")
	}
	if err != nil {
		return "", fmt.Errorf("read the configuration: %w", err)
	}
	text, err := conffile.Text(data)
	if err != nil {
		return "", fmt.Errorf("read the configuration: %w", err)
	}
	return tidy(text), nil
}

func download(ctx context.Context, address string) ([]byte, error) {
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "file" {
		return os.ReadFile(parsed.Path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxDownload+1))
	if len(data) > maxDownload {
		return nil, fmt.Errorf("%s has more than 1 MiB", request.URL.Redacted())
	}
	return data, err
}
