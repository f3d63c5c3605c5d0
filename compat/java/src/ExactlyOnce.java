package compat;

import static java.util.concurrent.TimeUnit.*;

import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.api.*;

/** Consume-transform-produce loops, whose broker is killed at random moments. Each result must reach two topics exactly once. */
public final class ExactlyOnce {
    private static final int WORKERS = 3, AHEAD = 200, MOST_IN_A_TRANSACTION = 8;
    private static final List<String> RESULTS = List.of("left", "right");

    private final PulsarClient client = PulsarClient.builder().serviceUrl(Kit.SERVICE_URL).enableTransaction(true)
            .operationTimeout(5, SECONDS).startingBackoffInterval(20, MILLISECONDS).maxBackoffInterval(200, MILLISECONDS).build();
    private final AtomicInteger sent = new AtomicInteger(), transformed = new AtomicInteger();
    private final AtomicInteger commits = new AtomicInteger(), aborts = new AtomicInteger(), failures = new AtomicInteger();
    private volatile boolean isFeeding = true;

    private ExactlyOnce() throws Exception {}

    public static void main(String[] args) {
        try {
            new ExactlyOnce().run(Integer.parseInt(args[0]));
            System.exit(0);
        } catch (Throwable cause) {
            System.out.println("FAIL  " + cause);
            System.exit(1);
        }
    }

    private void run(int kills) throws Exception {
        var admin = PulsarAdmin.builder().serviceHttpUrl(Kit.ADMIN_URL).build();
        admin.namespaces().setDeduplicationStatus("public/default", true);
        for (var topic : List.of("in", "left", "right")) {
            admin.topics().createPartitionedTopic(topic, 2);
            admin.topics().createSubscription(topic, "s", MessageId.earliest);
        }
        var pool = Executors.newCachedThreadPool();
        var in = producer("in");
        var feeder = pool.submit(() -> feed(in));
        for (int i = 0; i < WORKERS; i++) {
            var consumer = consumer("in");
            var outs = List.of(producer("left"), producer("right"));
            var random = new Random(i);
            pool.submit(() -> transform(consumer, outs, random));
        }

        var random = new Random(1);
        for (int kill = 0; kill < kills; kill++) {
            int before = commits.get();
            Kit.eventually("a commit after kill " + kill, () -> commits.get() > before + WORKERS);
            Thread.sleep(random.nextInt(300));
            killAndStart();
        }
        isFeeding = false;
        feeder.get(Kit.PATIENCE_SECONDS, SECONDS);
        Kit.eventually("an empty backlog", () -> admin.topics().getPartitionedStats("in", false).getSubscriptions().get("s").getMsgBacklog() == 0);
        Kit.eventually("no open transaction", () -> admin.transactions().getCoordinatorStatsById(0).ongoingTxnSize == 0);
        for (var topic : RESULTS) {
            var consumer = consumer(topic);
            Kit.sameItems(Kit.numbers(0, sent.get()).stream().map(n -> "result " + n).toList(), Kit.take(consumer, sent.get()));
            Kit.silent(consumer);
        }
        System.out.printf("%d kills; %d messages, each once in both topics; %d commits, %d aborts on purpose, %d transactions that failed%n",
                kills, sent.get(), commits.get(), aborts.get(), failures.get());
    }

    private static void killAndStart() throws Exception {
        var pid = Files.readString(Path.of(System.getenv("PULSAR_PID_FILE"))).trim();
        var broker = ProcessHandle.of(Long.parseLong(pid)).orElseThrow();
        Kit.check(broker.destroyForcibly(), "the broker was not killed");
        Kit.equal(0, new ProcessBuilder("sh", "-c", System.getenv("RESTART_BROKER")).inheritIO().start().waitFor());
    }

    private Producer<String> producer(String topic) throws Exception {
        return client.newProducer(Schema.STRING).topic(topic).sendTimeout(0, SECONDS).create();
    }

    private Consumer<String> consumer(String topic) throws Exception {
        return client.newConsumer(Schema.STRING).topic(topic).subscriptionName("s").subscriptionType(SubscriptionType.Shared)
                .enableBatchIndexAcknowledgment(true).receiverQueueSize(20).negativeAckRedeliveryDelay(200, MILLISECONDS).subscribe();
    }

    private Void feed(Producer<String> in) throws Exception {
        while (isFeeding) {
            if (sent.get() > transformed.get() + AHEAD + failures.get() * MOST_IN_A_TRANSACTION) {
                Thread.sleep(10);
                continue;
            }
            Kit.send(in, Kit.numbers(sent.get(), sent.get() + 5));
            sent.addAndGet(5);
        }
        return null;
    }

    private Void transform(Consumer<String> in, List<Producer<String>> outs, Random random) throws Exception {
        while (true) {
            var messages = new ArrayList<>(List.of(in.receive()));
            for (int more = random.nextInt(MOST_IN_A_TRANSACTION); more > 0; more--) {
                Optional.ofNullable(in.receive(0, SECONDS)).ifPresent(messages::add);
            }
            try {
                transformOnce(in, messages, outs, random.nextInt(10) > 0);
            } catch (ExecutionException | TimeoutException | PulsarClientException e) {
                failures.incrementAndGet();
                messages.forEach(in::negativeAcknowledge);
            }
        }
    }

    private void transformOnce(Consumer<String> in, List<Message<String>> messages, List<Producer<String>> outs, boolean isKept) throws Exception {
        var txn = client.newTransaction().withTransactionTimeout(5, SECONDS).build().get(10, SECONDS);
        for (var message : messages) {
            outs.forEach(out -> out.newMessage(txn).key(message.getValue()).value("result " + message.getValue()).sendAsync());
            in.acknowledgeAsync(message.getMessageId(), txn);
        }
        // The client aborts instead if a send or an acknowledgement has failed.
        (isKept ? txn.commit() : txn.abort()).get(10, SECONDS);
        (isKept ? commits : aborts).incrementAndGet();
        transformed.addAndGet(isKept ? messages.size() : 0);
    }
}
