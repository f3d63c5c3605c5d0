package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"os"
	"path/filepath"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Raw is a body that is sent as it is.
type Raw struct {
	ContentType string
	Data        []byte
}

// Form is a multipart body.
type Form []Part

// Part is one field of a form.
type Part struct {
	Name string
	// Value is sent as text if it is a string, as a file's content if it is a File or a Content, and as JSON otherwise.
	Value any
}

// File is the path of a file to upload.
type File string

// Content is a file to upload that is in memory.
type Content struct {
	Name string
	Data []byte
}

// encode holds the whole body in memory, so that it can be sent again after a redirect.
func encode(body any) (raw Raw, err error) {
	switch body := body.(type) {
	case nil:
		return Raw{}, nil
	case Raw:
		return body, nil
	case Form:
		return body.encode()
	}
	raw.Data, err = api.Marshal(body)
	if err != nil {
		return Raw{}, fmt.Errorf("encode the request: %w", err)
	}
	return raw, nil
}

func (f Form) encode() (Raw, error) {
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for _, part := range f {
		if err := part.writeTo(form); err != nil {
			return Raw{}, err
		}
	}
	err := form.Close()
	return Raw{form.FormDataContentType(), data.Bytes()}, err
}

func (p Part) writeTo(form *multipart.Writer) error {
	var raw Raw
	switch value := p.Value.(type) {
	case File:
		return value.writeTo(form, p.Name)
	case Content:
		field, err := form.CreateFormFile(p.Name, value.Name)
		if err == nil {
			_, err = field.Write(value.Data)
		}
		return err
	case string:
		raw = Raw{"text/plain; charset=UTF-8", []byte(value)}
	default:
		data, err := api.Marshal(value)
		if err != nil {
			return fmt.Errorf("encode %s: %w", p.Name, err)
		}
		raw = Raw{"application/json", data}
	}
	field, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {fmt.Sprintf("form-data; name=%q", p.Name)}, "Content-Type": {raw.ContentType},
	})
	if err == nil {
		_, err = field.Write(raw.Data)
	}
	return err
}

func (f File) writeTo(form *multipart.Writer, name string) error {
	file, err := os.Open(string(f))
	if err != nil {
		return err
	}
	field, err := form.CreateFormFile(name, filepath.Base(string(f)))
	if err == nil {
		_, err = io.Copy(field, file)
	}
	return errors.Join(err, file.Close())
}
