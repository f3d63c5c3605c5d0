package web

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

const (
	maxFormFields = 32
	// uploadPatience takes the place of the server's limit on reading a request, once a client may send a large file.
	uploadPatience = 15 * time.Minute
)

// form reads a multipart body, whose fields together are no larger than any other body.
// A field that was sent is not nil.
// If there is a function for code, that is given the part named data instead.
func (r *request) form(receiveCode func(*multipart.Part) error) (map[string][]byte, error) {
	fields := map[string][]byte{}
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, api.Refuse(http.StatusUnsupportedMediaType, "Unsupported Media Type: send multipart/form-data")
	}
	room := int64(maxBody)
	for range maxFormFields {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // One that is wrapped is the end of a body that was cut short.
			return fields, nil
		}
		if err != nil {
			return nil, function.Refuse("The body could not be read: %v", err)
		}
		if part.FormName() == "data" && receiveCode != nil {
			if err := receiveCode(part); err != nil {
				return nil, err
			}
			continue
		}
		value, err := io.ReadAll(io.LimitReader(part, room+1))
		if err != nil {
			return nil, function.Refuse("The body could not be read: %v", err)
		}
		room -= int64(len(value))
		if room < 0 {
			return nil, api.Refuse(http.StatusRequestEntityTooLarge, "The body is larger than %d bytes", maxBody)
		}
		fields[part.FormName()] = value
	}
	return nil, function.Refuse("The form has more than %d fields", maxFormFields)
}

// deployFunction serves the two routes by which code comes to run as the broker's user.
func (s *Server) deployFunction(deploy func(context.Context, functions.Request) (string, error)) handler {
	return func(r *request) (any, error) {
		proof := r.Header.Get(function.OwnerHeader)
		if err := s.Guard.CheckUpload(r.client, proof); err != nil {
			s.Logger.Info("a function was refused",
				"client", r.RemoteAddr, "role", r.client.Role, "path", loggedPath(r.Request))
			discardUpload(r.Request)
			return nil, err
		}
		// If this fails, the usual limit holds.
		_ = http.NewResponseController(r.response).SetReadDeadline(time.Now().Add(uploadPatience))
		isGuest := r.client.IsGuest || r.client.Role == "" && s.Guard.IsGuestToken(proof)
		request := functions.Request{
			Name:  r.functionName(),
			Owner: records.FunctionOwner{Role: r.client.Role, IsGuest: isGuest},
		}
		defer func() { request.Code.Close() }()
		if err := s.readDeployment(r, &request); err != nil {
			return nil, err
		}
		warning, err := deploy(r.Context(), request)
		if warning != "" {
			r.warn(warning)
		}
		return nil, err
	}
}

func (s *Server) readDeployment(r *request, request *functions.Request) error {
	fields, err := r.form(func(part *multipart.Part) (err error) {
		request.Code.Close()
		request.Code, err = s.Functions.Receive(part.FileName(), part)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return function.Refuse("The body could not be read: %v", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(fields["url"]) > 0 {
		return function.Refuse("The bundled broker fetches no code from a URL or a package: upload the file itself")
	}
	var options struct{ UpdateAuthData bool }
	for name, into := range map[string]any{"functionConfig": &request.Config, "updateOptions": &options} {
		if len(fields[name]) == 0 {
			continue
		}
		if err := api.Unmarshal(fields[name], into); err != nil {
			return err
		}
	}
	request.RenewsOwner = options.UpdateAuthData
	return nil
}

// discardUpload is for a refusal. A client that is still sending would see a broken connection instead of the reason.
func discardUpload(r *http.Request) { _, _ = io.CopyN(io.Discard, r.Body, maxUpload) }
