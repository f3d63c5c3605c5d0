import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.*;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.api.schema.*;
import org.apache.pulsar.common.schema.*;

/** Sends messages from Pulsar's Java client through pulsar-client, and reads them again with the Java client. */
public class Exchange {
    static final String KEYS = System.getenv("KEYS");
    /** More than the thousand after which pulsar-client batches. */
    static final int COUNT = 1200;

    interface Check {
        void run(String topic) throws Exception;
    }

    static PulsarClient client;
    static int passed, failed;

    public static void main(String[] args) throws Exception {
        client = PulsarClient.builder().serviceUrl(System.getenv("SERVICE_URL")).build();
        for (var compression : CompressionType.values()) {
            for (var layout : List.of("plain", "batches", "chunks")) {
                for (var key : List.of("", "rsa")) {
                    check(compression + " " + layout + " " + key, topic -> roundTrip(topic, compression, layout, key));
                }
            }
        }
        check("an elliptic-curve key", topic -> roundTrip(topic, CompressionType.NONE, "batches", "ec"));
        check("schema versions", Exchange::schemaVersions);
        check("plain JSON by the registered schema", Exchange::registeredSchema);
        check("separated pairs", Exchange::pairs);
        check("dead letters and retries go home", Exchange::deadLetters);
        System.out.println(passed + " of " + (passed + failed) + " pass");
        System.exit(failed == 0 ? 0 : 1);
    }

    static void check(String title, Check check) {
        try {
            check.run("java-" + title.strip().toLowerCase().replaceAll("[^a-z0-9]+", "-"));
            passed++;
        } catch (Exception | AssertionError failure) {
            failed++;
            System.out.println("FAIL " + title + ": " + failure);
        }
    }

    static void equal(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError(String.format("got %.300s, want %.300s", got, want));
        }
    }

    static String sh(String line) throws Exception {
        var errors = java.io.File.createTempFile("stderr", null, new java.io.File(KEYS));
        var process = new ProcessBuilder("bash", "-o", "pipefail", "-c", line).redirectError(errors).start();
        var printed = new String(process.getInputStream().readAllBytes(), UTF_8);
        if (process.waitFor() != 0) {
            throw new AssertionError(line + ": " + java.nio.file.Files.readString(errors.toPath()));
        }
        return printed;
    }

    static <T> Consumer<T> subscribe(Schema<T> schema, String topic, String key) throws Exception {
        var builder = client.newConsumer(schema).topic(topic).subscriptionName("java")
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest);
        if (!key.isEmpty()) {
            builder.defaultCryptoKeyReader("file://" + KEYS + "/" + key + ".pem");
        }
        return builder.subscribe();
    }

    static <T> Message<T> next(Consumer<T> consumer) throws Exception {
        return Objects.requireNonNull(consumer.receive(30, SECONDS), "no message on " + consumer.getTopic());
    }

    static String describe(Message<byte[]> m) {
        return String.join(" ", m.getKey(), "" + m.hasBase64EncodedKey(),
                m.hasOrderingKey() ? Arrays.toString(m.getOrderingKey()) : "", "" + new TreeMap<>(m.getProperties()),
                "" + m.getEventTime(), m.getValue() == null ? "null" : m.getValue().length + "#" + Arrays.hashCode(m.getValue()));
    }

    static List<String> describeAll(String topic, String key) throws Exception {
        try (var consumer = subscribe(Schema.BYTES, topic, key)) {
            var all = new ArrayList<String>();
            while (all.size() < COUNT) {
                all.add(describe(next(consumer)));
            }
            return all;
        }
    }

    static void roundTrip(String topic, CompressionType compression, String layout, String key) throws Exception {
        boolean chunks = layout.equals("chunks");
        subscribe(Schema.BYTES, topic, key).close();
        var builder = client.newProducer().topic(topic).compressionType(compression).blockIfQueueFull(true)
                .enableBatching(layout.equals("batches")).enableChunking(chunks);
        var flags = " --compression " + compression + (chunks ? " -c" : "");
        var privateKey = "";
        if (!key.isEmpty()) {
            builder.addEncryptionKey("k").defaultCryptoKeyReader("file://" + KEYS + "/" + key + ".pub");
            flags += " -ekn k -ekv " + KEYS + "/" + key + ".pub";
            privateKey = " -ekv " + KEYS + "/" + key + ".pem";
        }
        try (var producer = builder.create()) {
            var random = new Random(1);
            for (int i = 0; i < COUNT; i++) {
                var payload = new byte[chunks && i % 500 == 7 ? 700_000 : 1 + i % 90];
                random.nextBytes(payload);
                var message = producer.newMessage().value(payload).property("n", "é" + i).eventTime(i + 1);
                switch (i / 10 % 4) {
                    case 0 -> message.key("key-" + i / 10);
                    case 1 -> message.keyBytes(new byte[] {-1, (byte) (i / 10)});
                    case 2 -> message.orderingKey(new byte[] {-2, (byte) (i / 10)});
                    default -> { }
                }
                message.sendAsync();
            }
            producer.flush();
        }
        sh("pulsar-client read " + topic + " --to-end --output json" + privateKey
                + " | pulsar-client produce " + topic + "-piped --input json" + flags);
        sh("pulsar-client copy " + topic + " " + topic + "-copied");
        var want = describeAll(topic, key);
        for (var other : List.of("-piped", "-copied")) {
            var got = describeAll(topic + other, key);
            for (int i = 0; i < COUNT; i++) {
                equal(other + " " + got.get(i), other + " " + want.get(i));
            }
        }
    }

    static Schema<GenericRecord> generic(String definition) {
        return Schema.generic(SchemaInfo.builder().name("T").type(SchemaType.AVRO).schema(definition.getBytes(UTF_8))
                .properties(Map.of()).build());
    }

    static void schemaVersions(String topic) throws Exception {
        var field = "{\"name\":\"%s\",\"type\":\"string\"}";
        var record = "{\"type\":\"record\",\"name\":\"T\",\"fields\":[" + field + "," + field + "]}";
        var older = (GenericSchema<GenericRecord>) generic(record.formatted("from", "to"));
        try (var producer = client.newProducer(older).topic(topic).create()) {
            producer.send(older.newRecordBuilder().set("from", "alice").set("to", "bob").build());
        }
        var flags = List.of("", "-dr", "-c", "--deliver-after 1ms");
        for (var flag : flags) {
            sh("pulsar-client produce " + topic + " --no-split -m '{\"from\":\"alice\",\"to\":\"bob\"}' -vs 'avro:"
                    + record.formatted("to", "from") + "' " + flag);
        }
        equal(sh("pulsar-client read " + topic + " --to-end -st auto_consume --template '{{.Decoded.to}}'"), "bob\n".repeat(5));
        sh("pulsar-client copy " + topic + " " + topic + "-copied");
        for (var name : List.of(topic, topic + "-copied")) {
            try (var consumer = subscribe(Schema.AUTO_CONSUME(), name, "")) {
                for (int i = 0; i <= flags.size(); i++) {
                    equal(next(consumer).getValue().getField("to"), "bob");
                }
            }
        }
    }

    public static class Invoice {
        public String note;
        public java.time.Instant at;
        public java.time.LocalDate day;
        @org.apache.avro.reflect.AvroSchema("{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":9,\"scale\":2}")
        public BigDecimal total;

        @Override
        public String toString() {
            return note + " " + at + " " + day + " " + total;
        }
    }

    static void registeredSchema(String topic) throws Exception {
        var schema = Schema.AVRO(SchemaDefinition.<Invoice>builder().withPojo(Invoice.class).withJSR310ConversionEnabled(true).build());
        try (var consumer = subscribe(schema, topic, "")) {
            sh("pulsar-client produce " + topic + " -vs auto -m '{\"at\":\"2025-01-31T12:00:00Z\",\"day\":\"2025-01-31\",\"total\":-1.28}'");
            sh("pulsar-client read " + topic + " --to-end -st auto_consume --output raw | pulsar-client produce " + topic + " --stdin -vs auto");
            for (int i = 0; i < 2; i++) {
                equal(next(consumer).getValue().toString(), "null 2025-01-31T12:00:00Z 2025-01-31 -1.28");
            }
        }
    }

    static void pairs(String topic) throws Exception {
        var schema = Schema.KeyValue(Schema.INT32, Schema.STRING, KeyValueEncodingType.SEPARATED);
        try (var consumer = subscribe(schema, topic, ""); var producer = client.newProducer(schema).topic(topic).create()) {
            var pairs = List.of(new KeyValue<>(7, "a"), new KeyValue<Integer, String>(null, "b"), new KeyValue<Integer, String>(8, null));
            for (var pair : pairs) {
                producer.send(pair);
            }
            sh("pulsar-client read " + topic + " --to-end -st auto_consume --output raw | pulsar-client produce " + topic + " --stdin -vs auto");
            for (int i = 0; i < 2 * pairs.size(); i++) {
                equal(next(consumer).getValue(), pairs.get(i % pairs.size()));
            }
        }
    }

    static void deadLetters(String topic) throws Exception {
        sh("pulsar-admin topics create-partitioned-topic " + topic + " -p 2");
        var policy = DeadLetterPolicy.builder().maxRedeliverCount(1).deadLetterTopic(topic + "-dead").retryLetterTopic(topic + "-retry").build();
        sh("pulsar-admin topics create-subscription " + topic + "-dead -s replay");
        try (var producer = client.newProducer(Schema.INT32).topic(topic).create();
                var consumer = client.newConsumer(Schema.INT32).topic(topic).subscriptionName("s")
                        .subscriptionType(SubscriptionType.Shared).enableRetry(true).deadLetterPolicy(policy).subscribe()) {
            producer.newMessage().value(42).key("k").orderingKey(new byte[] {1}).property("own", "1").send();
            consumer.reconsumeLater(next(consumer), 1, MILLISECONDS);
            consumer.reconsumeLater(next(consumer), 1, MILLISECONDS);
            var home = sh("pulsar-client read " + topic + "-dead -m earliest --template '{{.Properties.REAL_TOPIC}}'");
            equal(home, "persistent://public/default/" + topic + "\n");
            sh("pulsar-client replay " + topic + "-dead -s replay");
            var back = next(consumer);
            equal(List.of(back.getValue(), back.getKey(), back.getProperties()), List.of(42, "k", Map.of("own", "1")));
            equal(ByteBuffer.wrap(back.getOrderingKey()), ByteBuffer.wrap(new byte[] {1}));
        }
    }
}
