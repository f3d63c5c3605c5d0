import io.jsonwebtoken.security.Keys;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Date;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.pulsar.broker.authentication.utils.AuthTokenUtils;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.api.*;

/** Pulsar's Java client and admin library on the broker that run has secured. */
public class Secured {
    static final String SERVICE = System.getenv("SERVICE_URL"), ADMIN = System.getenv("ADMIN_URL");

    public static void main(String[] args) throws Exception {
        renewal();
        kerberos();
        outsider();
        System.exit(0);
    }

    static void check(String what, boolean holds) {
        System.out.println((holds ? "pass " : "FAIL ") + what);
        if (!holds) {
            System.exit(1);
        }
    }

    static PulsarClient client(String url, Authentication authentication) throws Exception {
        return PulsarClient.builder().serviceUrl(url).authentication(authentication).operationTimeout(10, TimeUnit.SECONDS).build();
    }

    static void renewal() throws Exception {
        var key = Keys.hmacShaKeyFor(Files.readAllBytes(Path.of("secret.key")));
        var issued = new AtomicInteger();
        try (var client = client(SERVICE, AuthenticationFactory.token(() -> {
            issued.incrementAndGet();
            return AuthTokenUtils.createToken(key, "root", Optional.of(new Date(System.currentTimeMillis() + 4000)));
        }))) {
            var producer = client.newProducer().topic("renewal").create();
            int before = issued.get();
            for (long end = System.currentTimeMillis() + 10_000; System.currentTimeMillis() < end; Thread.sleep(100)) {
                producer.send(new byte[1]);
            }
            check("a producer outlives its tokens on one connection", issued.get() > before && producer.getLastDisconnectedTimestamp() == 0);
        }
    }

    static Authentication sasl(String section) throws Exception {
        return AuthenticationFactory.create("org.apache.pulsar.client.impl.auth.AuthenticationSasl",
                "{\"saslJaasClientSectionName\":\"" + section + "\",\"serverType\":\"broker\"}");
    }

    static void kerberos() throws Exception {
        for (String url : List.of(SERVICE, ADMIN)) {
            try (var client = client(url, sasl("PulsarClient"));
                    var consumer = client.newConsumer(Schema.STRING).topic("kerberos").subscriptionName("s").subscribe()) {
                client.newProducer(Schema.STRING).topic("kerberos").create().send(url);
                var message = consumer.receive(10, TimeUnit.SECONDS);
                consumer.acknowledge(message);
                check("Kerberos with lookups at " + url, message.getValue().equals(url));
            }
        }
        try (var admin = PulsarAdmin.builder().serviceHttpUrl(ADMIN).authentication(sasl("PulsarClient")).build()) {
            admin.namespaces().createNamespace("public/first");
            admin.namespaces().createNamespace("public/second");
            check("Kerberos in the admin library", admin.namespaces().getNamespaces("public").containsAll(List.of("public/first", "public/second")));
        }
    }

    static void outsider() throws Exception {
        try (var client = client(SERVICE, sasl("Outsider"))) {
            client.newProducer().topic("kerberos").create();
            check("a principal outside saslJaasClientAllowedIds is refused", false);
        } catch (PulsarClientException.AuthenticationException refusal) {
            check("a principal outside saslJaasClientAllowedIds is refused", true);
        }
    }
}
