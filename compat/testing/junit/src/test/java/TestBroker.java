import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** The broker of {@code pulsar-daemon run -- mvn test}. */
final class TestBroker {
    static final String SERVICE_URL = System.getenv("PULSAR_SERVICE_URL");
    private static final String CONTROLS = System.getenv("PULSAR_ADMIN_URL") + "/pulsarkit/v1/test/";
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    /** Uses a control, such as "reset" or "advance?length=24h". */
    static void control(String call) throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(CONTROLS + call)).POST(HttpRequest.BodyPublishers.noBody());
        var response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() >= 300) {
            throw new IOException(call + ": " + response.body());
        }
    }
}
