package chaos;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionType;

/** One consumer or reader of the plan, which is opened again whenever a command has closed it. */
final class Receiver implements Load.Worker {
    private static final Map<String, SubscriptionType> TYPES = Map.of(
            "exclusive", SubscriptionType.Exclusive,
            "failover", SubscriptionType.Failover,
            "shared", SubscriptionType.Shared,
            "keyshared", SubscriptionType.Key_Shared);
    private static final int RECEIVER_QUEUE = 50;
    private static final int LONGEST_SEEK = 100;
    private static final int POLL_MILLIS = 50;

    private final Load load;
    private final JsonNode spec;
    private final int worker;
    private final String subscription;
    private final String type;
    private final Random random;
    private final Queue<String> inbox;
    /** The ids of the last messages that were received since the last seek, the oldest first. */
    private final List<MessageId> recent = new ArrayList<>();

    Receiver(Load load, JsonNode spec, int worker) {
        this.load = load;
        this.spec = spec;
        this.worker = worker;
        subscription = spec.get("name").asText();
        type = spec.get("type").asText();
        random = load.newRandom(subscription + worker);
        inbox = load.newInbox();
    }

    @Override
    public void run() throws Exception {
        if (spec.get("late").asBoolean()) {
            load.finishing.await();
            inbox.clear();
        }
        PulsarClient client = load.client(spec.get("url").asText(), worker);
        while (true) {
            Load.retry(subscription, () -> type.equals("reader") ? read(client) : consume(client));
        }
    }

    private Void consume(PulsarClient client) throws Exception {
        // An acknowledgement that is held back could follow a seek, and take away a message that is owed again.
        long groupMillis = spec.get("seeks").asBoolean() ? 0 : 100;
        try (Consumer<byte[]> consumer = client.newConsumer()
                .topic(spec.get("topic").asText())
                .subscriptionName(subscription)
                .subscriptionType(TYPES.get(type))
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest)
                .receiverQueueSize(RECEIVER_QUEUE)
                .readCompacted(spec.get("compacted").asBoolean())
                .enableBatchIndexAcknowledgment(load.plan.get("batchIndexAcks").asBoolean())
                .acknowledgmentGroupTime(groupMillis, TimeUnit.MILLISECONDS)
                // Its count of unfinished messages grows with reconnects, and past a limit it drops sound ones.
                .maxPendingChunkedMessage(0)
                .negativeAckRedeliveryDelay(100, TimeUnit.MILLISECONDS)
                .subscribe()) {
            String command = nextCommand();
            for (; command == null; command = nextCommand()) {
                handle(consumer, consumer.receive(POLL_MILLIS, TimeUnit.MILLISECONDS));
            }
            if (command.equals("seek")) {
                MessageId target = recent.get(random.nextInt(recent.size()));
                recent.clear();
                consumer.seek(target);
                noteRewind(Load.Id.of(target));
            }
        }
        return null;
    }

    private void handle(Consumer<byte[]> consumer, Message<byte[]> message) throws Exception {
        if (message == null) {
            return;
        }
        if (spec.get("nacks").asBoolean() && random.nextInt(100) == 0) {
            consumer.negativeAcknowledge(message);
            return;
        }
        note(message);
        if (type.equals("failover")) {
            consumer.acknowledgeCumulativeAsync(message);
        } else {
            consumer.acknowledgeAsync(message);
        }
    }

    private Void read(PulsarClient client) throws Exception {
        try (Reader<byte[]> reader = client.newReader()
                .topic(spec.get("topic").asText())
                .startMessageId(recent.isEmpty() ? MessageId.earliest : recent.get(recent.size() - 1))
                .receiverQueueSize(RECEIVER_QUEUE)
                .readCompacted(spec.get("compacted").asBoolean())
                .create()) {
            String command = nextCommand();
            for (; command == null; command = nextCommand()) {
                Message<byte[]> message = reader.readNext(POLL_MILLIS, TimeUnit.MILLISECONDS);
                if (message != null) {
                    note(message);
                }
            }
            if (command.equals("seek")) {
                recent.clear();
                noteRewind(null);
            }
        }
        return null;
    }

    /** Returns a command that closes the consumer, or null. */
    private String nextCommand() throws InterruptedException {
        String command = inbox.poll();
        if (command == null) {
            return null;
        }
        boolean chosen = random.nextInt(3) == 0;
        if (command.equals("pause") && chosen) {
            Thread.sleep(random.nextInt(400));
        }
        boolean seeks = command.equals("seek") && spec.get("seeks").asBoolean() && !recent.isEmpty();
        boolean rejoins = command.equals("rejoin") && chosen;
        return seeks || rejoins ? command : null;
    }

    private void noteRewind(Load.Id after) {
        var event = new Load.Event("rewind");
        event.subscription = subscription;
        event.id = after;
        Load.write(event);
    }

    private void note(Message<byte[]> message) {
        var event = new Load.Event("receive");
        event.subscription = subscription;
        event.key = message.getKey();
        event.sum = Load.checksum(message.getData());
        event.id = Load.Id.of(message.getMessageId());
        String[] fields = new String(message.getData(), StandardCharsets.ISO_8859_1).split(" ", 3);
        if (fields.length == 3 && fields[1].matches("\\d{1,9}")) {
            event.producer = fields[0];
            event.number = Integer.valueOf(fields[1]);
        }
        Load.write(event);
        recent.add(message.getMessageId());
        if (recent.size() > LONGEST_SEEK) {
            recent.remove(0);
        }
    }
}
