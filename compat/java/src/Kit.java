package compat;

import static java.util.concurrent.TimeUnit.*;

import java.util.*;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.pulsar.client.admin.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.common.policies.data.*;

/** One scenario's client and topic, and the assertions. */
final class Kit implements AutoCloseable {
    static final String SERVICE_URL = System.getenv("SERVICE_URL"), ADMIN_URL = System.getenv("ADMIN_URL");
    static final boolean TRANSACTIONS = Boolean.parseBoolean(System.getenv("TRANSACTIONS"));
    static final int PATIENCE_SECONDS = 30;

    interface Action {
        void run() throws Exception;
    }

    final String name;
    final PulsarAdmin admin;
    final PulsarClient client;
    String namespace = "public/default";
    private final Deque<AutoCloseable> owned = new ArrayDeque<>();

    Kit(String title, PulsarAdmin admin) throws Exception {
        this.name = title.toLowerCase().replaceAll("[^a-z0-9]+", "-");
        this.admin = admin;
        this.client = connect(SERVICE_URL);
    }

    PulsarClient connect(String url) throws Exception {
        var connected = PulsarClient.builder().serviceUrl(url).ioThreads(1).listenerThreads(1).enableTransaction(TRANSACTIONS).build();
        // A client behind a broken relay cannot say goodbye.
        owned.push(() -> connected.closeAsync().exceptionally(cut -> null).completeOnTimeout(null, 3, SECONDS).get());
        return connected;
    }

    Relay relay() throws Exception {
        var relay = new Relay(java.net.URI.create(SERVICE_URL).getPort());
        owned.push(relay);
        return relay;
    }

    /** Moves the scenario's topic to a namespace of its own, whose policies it may change. */
    String ownNamespace() throws Exception {
        namespace = "public/" + name;
        if (!admin.namespaces().getNamespaces("public").contains(namespace)) {
            admin.namespaces().createNamespace(namespace);
        }
        return namespace;
    }

    String topic() {
        return "persistent://" + namespace + "/" + name;
    }

    ProducerBuilder<String> producer() {
        return producer(client);
    }

    ProducerBuilder<String> producer(PulsarClient on) {
        return on.newProducer(Schema.STRING).topic(topic()).enableBatching(false);
    }

    /** A producer whose batches end only at a flush. */
    ProducerBuilder<String> batcher() {
        return producer().enableBatching(true).batchingMaxPublishDelay(1, HOURS);
    }

    ConsumerBuilder<String> consumer(SubscriptionType type) {
        return consumer(client, type).topic(topic());
    }

    /** A consumer of the subscription "s" that has no topic yet, and whose acknowledgements wait for the broker. */
    static ConsumerBuilder<String> consumer(PulsarClient on, SubscriptionType type) {
        return on.newConsumer(Schema.STRING).subscriptionName("s").subscriptionType(type).isAckReceiptEnabled(true)
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).acknowledgmentGroupTime(0, SECONDS);
    }

    ReaderBuilder<String> reader(MessageId start) {
        return client.newReader(Schema.STRING).topic(topic()).startMessageId(start);
    }

    TopicStats stats() throws Exception {
        return admin.topics().getStats(topic());
    }

    SubscriptionStats subscription() throws Exception {
        return stats().getSubscriptions().get("s");
    }

    void awaitPermits() throws Exception {
        eventually("permits", () -> subscription().getConsumers().stream().allMatch(c -> c.getAvailablePermits() > 0));
    }

    void awaitBacklog(long entries) throws Exception {
        eventually("a backlog of " + entries, () -> subscription().getMsgBacklog() == entries);
    }

    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(String::valueOf).toList();
    }

    static List<MessageId> send(Producer<String> producer, List<String> values) throws Exception {
        var receipts = values.stream().map(producer::sendAsync).toList();
        producer.flush();
        var ids = new ArrayList<MessageId>();
        for (var receipt : receipts) {
            ids.add(receipt.get());
        }
        return ids;
    }

    static <T> Message<T> next(Consumer<T> consumer) throws Exception {
        var message = consumer.receive(PATIENCE_SECONDS, SECONDS);
        check(message != null, "no message came");
        return message;
    }

    static <T> List<Message<T>> receive(Consumer<T> consumer, int count) throws Exception {
        var messages = new ArrayList<Message<T>>();
        while (messages.size() < count) {
            messages.add(next(consumer));
        }
        return messages;
    }

    /** Receives and acknowledges. */
    static <T> List<T> take(Consumer<T> consumer, int count) throws Exception {
        var messages = receive(consumer, count);
        for (var message : messages) {
            consumer.acknowledge(message);
        }
        return values(messages);
    }

    static <T> List<T> values(List<Message<T>> messages) {
        return messages.stream().map(Message::getValue).toList();
    }

    static List<String> readAll(Reader<String> reader) throws Exception {
        var values = new ArrayList<String>();
        while (reader.hasMessageAvailable()) {
            var message = reader.readNext(PATIENCE_SECONDS, SECONDS);
            check(message != null, "a message was promised after " + values + ", and none came");
            values.add(message.getValue());
        }
        return values;
    }

    static void silent(Consumer<?> consumer) throws Exception {
        var message = consumer.receive(500, MILLISECONDS);
        equal(null, message == null ? null : message.getMessageId());
    }

    static void check(boolean isTrue, String otherwise) {
        if (!isTrue) {
            throw new AssertionError(otherwise);
        }
    }

    static void equal(Object want, Object got) {
        check(Objects.equals(want, got), String.format("got %.300s, want %.300s", got, want));
    }

    static void sameItems(Collection<String> want, Collection<String> got) {
        equal(want.stream().sorted().toList(), got.stream().sorted().toList());
    }

    static void refused(Class<? extends Exception> kind, Action action) throws Exception {
        try {
            action.run();
        } catch (Exception e) {
            if (kind.isInstance(e) || kind.isInstance(e.getCause())) {
                return;
            }
            throw e;
        }
        throw new AssertionError("no " + kind.getSimpleName());
    }

    static void eventually(String what, Callable<Boolean> isTrue) throws Exception {
        for (long end = System.nanoTime() + SECONDS.toNanos(PATIENCE_SECONDS); !isTrue.call(); Thread.sleep(50)) {
            check(System.nanoTime() < end, "gave up waiting for " + what);
        }
    }

    @Override
    public void close() throws Exception {
        for (var resource : owned) {
            resource.close();
        }
    }
}
