package settings

// Functions is the functions worker. As on Pulsar's standalone, it runs whatever these say, unless -nfw turns it off.
type Functions struct {
	// FunctionsOpen takes code from every client that the broker lets in, even though none is authorized.
	FunctionsOpen bool `key:"functionsWorkerEnabled"`
}
