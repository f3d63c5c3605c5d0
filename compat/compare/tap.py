"""Passes pulsar-admin's requests on to the broker, and notes the HTTP status of the last refusal."""

import http.client
import http.server
import threading
from pathlib import Path

PORT = 8098
CLIENT_CONF = f"webServiceUrl=http://localhost:{PORT}\nbrokerServiceUrl=pulsar://localhost:6650\n"


def serve(note: Path) -> None:
    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            broker = http.client.HTTPConnection("localhost", 8080, timeout=120)
            broker.request(self.command, self.path, body, dict(self.headers))
            response = broker.getresponse()
            answer = response.read()
            broker.close()
            if response.status >= 400:
                note.write_text(str(response.status))
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_PUT = do_POST = do_DELETE = relay

    server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
